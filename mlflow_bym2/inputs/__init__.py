"""From a claims extract to validated totals by area, period and peril. No row of the book leaves this package."""
