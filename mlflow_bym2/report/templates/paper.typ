// The committee's paper. Every string comes from JSON, and Typst sets a string as text.
#let paper = json(bytes(sys.inputs.paper))

#let (ink, muted, rule, navy) = ("#1c2530", "#566270", "#dfe3e8", "#16283b").map(rgb)
#let tones = (
  good: (rgb("#14663f"), rgb("#e6f3ec")), caution: (rgb("#7d4e00"), rgb("#fdf2d9")),
  bad: (rgb("#a3202a"), rgb("#fbe9e9")), info: (rgb("#1d5a96"), rgb("#e7f0f9")), quiet: (muted, rgb("#f1f3f5")),
)
#let clipped(words, most) = if words.clusters().len() > most { words.clusters().slice(0, most).join() + "…" } else { words }
#let title = paper.name + ", version " + str(paper.version)

#set document(title: title + ": territory table review")
#set text(font: "Libertinus Serif", size: 10.5pt, fill: ink, lang: "en", region: "gb", hyphenate: false)
#set par(leading: 0.58em, spacing: 1em)
#set list(marker: text(fill: muted)[•], spacing: 0.8em)
#set page(
  paper: "a4",
  margin: (x: 20mm, top: 20mm, bottom: 22mm),
  footer: context text(size: 8.5pt, fill: muted)[
    #clipped(paper.name, 50), version #paper.version · Evidence supporting a review · mlflow-bym2 #paper.release
    #h(1fr) #counter(page).display("1 of 1", both: true)
  ],
)
#set heading(numbering: (..levels) => if levels.pos().len() == 1 { str(levels.at(0)) })
#show heading.where(level: 1): it => block(above: 26pt, below: 11pt, text(size: 15pt, fill: navy, {
  if it.numbering != none { box(width: 24pt, text(fill: muted, weight: "regular", counter(heading).display())) }
  it.body
}))
#show heading.where(level: 2): it => block(above: 16pt, below: 8pt, text(size: 11.5pt, it.body))
// A long word, such as a hash, may break rather than run over its column.
#show regex("\S{24}"): it => it + h(0pt)

#let note(words) = text(size: 8.5pt, fill: muted, words)
#let caption(words) = block(sticky: true, above: 14pt, below: 6pt, text(size: 10pt, weight: "bold", words))
#let panel(tone, body) = block(
  width: 100%, fill: tones.at(tone).at(1), stroke: (left: 2.5pt + tones.at(tone).at(0)), inset: (x: 12pt, y: 10pt), body,
)

#let cell(it) = {
  if it.tone == none { it.text } else {
    let (colour, tint) = tones.at(it.tone)
    box(fill: tint, radius: 3pt, inset: (x: 3pt), outset: (y: 2.5pt), text(fill: colour, weight: "bold", it.text))
  }
  if it.note != "" { linebreak(); text(size: 8pt, fill: muted, it.note) }
}

// Short columns take what they need, and long ones share the rest.
#let widths(it) = {
  let longest = range(it.columns.len()).map(k => {
    let sizes = it.rows.map(row => calc.max(row.at(k).text.clusters().len(), 0.85 * row.at(k).note.len()))
    calc.max(calc.min(it.columns.at(k).label.len(), 14), ..sizes)
  })
  if it.columns.all(column => column.label == "") { return (3fr, 7fr) }
  let roomy = longest.map(n => calc.max(n, 8) + 4)
  if roomy.sum() <= 112 { return roomy.map(n => n * 1fr) }
  if longest.all(n => n <= 26) { return (1fr,) + (auto,) * (longest.len() - 1) }
  longest.map(n => if n <= 26 { auto } else { calc.sqrt(calc.min(n, 250)) * 1fr })
}

#let tabulate(it) = if it.rows.len() > 0 and not it.folded {
  let headed = it.columns.any(column => column.label != "")
  let brief = it.rows.len() <= 12 and it.rows.flatten().map(c => c.text.len() + c.note.len()).sum() < 900
  block(breakable: not brief, above: 12pt, below: 14pt, {
    if it.title != "" { caption(it.title) }
    set text(size: 9pt, number-width: "tabular")
    set par(leading: 0.45em)
    table(
      columns: widths(it),
      align: (x, _) => if it.columns.at(x).numeric { right } else { left },
      inset: (x, _) => (left: if x == 0 { 0pt } else { 5pt }, right: if x + 1 == it.columns.len() { 0pt } else { 5pt }, y: 5pt),
      stroke: (_, y) => (
        top: if y == 1 and headed { 0.6pt + muted } else if y > 0 or not headed { 0.4pt + rule }, bottom: 0.4pt + rule,
      ),
      ..if headed { (table.header(..it.columns.map(column => text(fill: muted, column.label))),) },
      ..it.rows.map(row => row.enumerate().map(((x, c)) => table.cell(
        breakable: c.text.len() + c.note.len() > 600, text(fill: if headed or x > 0 { ink } else { muted }, cell(c)),
      ))).flatten(),
    )
    if it.note != "" { block(above: 6pt, note(it.note)) }
  })
}

#let picture(svg, described, ..size) = image(bytes(svg), format: "svg", alt: described, ..size)

#let draw(it) = {
  if it.kind == "text" {
    if it.tone == none { par(it.text) } else { panel(it.tone, it.text) }
  } else if it.kind == "heading" {
    heading(level: 2, outlined: false, it.text)
  } else if it.kind == "points" {
    if it.points.len() > 0 { list(..it.points) }
  } else if it.kind == "verdict" {
    panel(it.tone, {
      text(size: 14pt, weight: "bold", fill: tones.at(it.tone).at(0), it.headline)
      block(above: 8pt, it.detail)
      for point in it.points { block(above: 7pt, clipped(point, 400)) }
    })
  } else if it.kind == "facts" {
    block(breakable: false, above: 14pt, below: 14pt, grid(
      columns: (1fr,) * it.facts.len(), column-gutter: 6pt, fill: rgb("#f5f6f8"), inset: (x: 7pt, y: 8pt),
      ..it.facts.map(fact => stack(spacing: 6pt, note(fact.label), text(size: 15pt, weight: "bold", fact.value), note(fact.note))),
    ))
  } else if it.kind == "figures" {
    block(above: 14pt, below: 14pt, grid(
      columns: (1fr,) * it.across, gutter: 16pt,
      ..it.figures.map(figure => block(breakable: false, {
        caption(figure.title)
        picture(figure.svg, figure.title, width: 100%)
        if figure.note != "" { block(above: 5pt, note(figure.note)) }
      })),
    ))
  } else {
    tabulate(it)
  }
}

// Page one
#place(top + left, dx: -20mm, dy: -20mm, rect(width: 210mm, height: 6mm, fill: navy))
#text(size: 9.5pt, fill: muted, tracking: 0.08em)[TERRITORY TABLE REVIEW]
#block(above: 11pt, below: 11pt, text(size: if paper.name.len() > 30 { 15pt } else { 27pt })[
  #text(weight: "bold", fill: navy, paper.name) #text(fill: muted)[version #paper.version]
])
#text(size: 9.5pt, fill: muted)[#paper.byline. \ Period: #paper.covers.]

#heading(numbering: none, outlined: false)[Decision]
#paper.decision.map(draw).join()

#heading(numbering: none, outlined: false)[Summary]
#draw(paper.facts)
#block(height: 1fr, above: 18pt, grid(
  columns: (2fr, 3fr), rows: 100%, gutter: 16pt,
  list(..paper.findings),
  layout(room => {
    let map = picture(paper.map, "Map of the factors", width: room.width)
    align(center, if measure(map).height <= room.height { map } else { picture(paper.map, "Map of the factors", height: room.height) })
  }),
))
#pagebreak()

#heading(numbering: none, outlined: false)[Contents]
#let entry(it) = link(it.location(), {
  box(width: 24pt, text(fill: muted, str(counter(heading).at(it.location()).first())))
  [#it.body #box(width: 1fr, repeat(gap: 3pt, text(fill: muted)[.])) #it.location().page() \ ]
})
#context grid(
  columns: (1fr, 1fr), gutter: 28pt,
  ..query(heading.where(outlined: true)).chunks(calc.ceil(paper.sections.len() / 2)).map(half => half.map(entry).join()),
)

#for section in paper.sections {
  heading(section.title)
  if section.lead != "" { block(sticky: section.blocks.len() > 0, section.lead) }
  section.blocks.map(draw).join()
}
