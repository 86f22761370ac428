// Finding an area, and the card that describes it. Users' text is only ever set as text.
(function () {
  const data = JSON.parse(document.getElementById("map-data").textContent), ids = data.columns.area;
  const card = document.getElementById("card"), box = document.getElementById("find");
  const value = (column, area) => data.columns[column]?.[area] ?? null;
  const fixed = (x, digits) =>
    x === null ? "–" : x.toLocaleString("en-GB", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  const percent = (x) => (x === null ? "–" : `${fixed(100 * x, 0)}%`);
  const change = (x) => (x === null ? "–" : `${x > 0 ? "+" : x < 0 ? "−" : ""}${fixed(Math.abs(100 * x), 1)}%`);
  const interval = (area) =>
    value("lower", area) === null ? "–" : `${fixed(value("lower", area), 3)} to ${fixed(value("upper", area), 3)}`;

  function make(tag, className, ...children) {
    const element = Object.assign(document.createElement(tag), { className });
    element.append(...children);
    return element;
  }

  function chips(areas, label = (area) => fixed(value("relativity", area), 2)) {
    return make("div", "chips", ...areas.map((area) => {
      const chip = make("button", "chip", ids[area], " ", make("b", "", label(area)));
      chip.onclick = () => { show(area, true); card.focus({ preventScroll: true }); };
      return chip;
    }));
  }

  const list = (rows) =>
    make("dl", "", ...rows.filter((row) => row[1] !== "–").flatMap(([k, v]) => [make("dt", "", k), make("dd", "", v)]));

  function neighboursOf(area) {
    const found = [];
    data.edges.forEach((end, k) => { if (end === area) found.push(data.edges[k ^ 1]); });
    return found.sort((a, b) => a - b);
  }

  async function fillHistory(area, into) {
    try {
      const answer = await fetch(`${location.origin}${card.dataset.history}?area=${encodeURIComponent(ids[area])}`);
      const { history, claims } = await answer.json();
      into.replaceChildren(list(history));
      if (claims.length) into.append(make("h4", "", "Claims against expected"), list(claims));
    } catch {
      into.replaceChildren(make("p", "note", "The history could not be loaded."));
    }
  }

  function show(area, travel) {
    const at = (column) => value(column, area), neighbours = neighboursOf(area);
    card.replaceChildren(
      make("h3", "", ids[area]),
      make("p", "big", fixed(at("relativity"), 3)),
      list([
        ["Indicated", at("indicated") === at("relativity") ? "–" : fixed(at("indicated"), 3)],
        ["95% interval", interval(area)],
        [`In ${data.against}`, at("live") === null ? "–" : `${fixed(at("live"), 3)} (${change(at("change"))})`],
        ["Chance above 1", percent(at("p_above_one"))],
        ["Band", fixed(at("band"), 0)],
        ["Exposure", fixed(at("exposure"), 0)],
        ["Claims", at("claims") === null ? "–" : `${fixed(at("claims"), 0)} (${fixed(at("expected"), 1)} expected)`],
        ["Raw O/E", fixed(at("raw_oe"), 2)],
        ["Own claims' weight", percent(at("own_share"))],
      ]),
    );
    if (at("reason")) card.append(make("p", "note", `Differs from the indicated factor: ${at("reason")}`));
    if (data.edges.length) {
      card.append(make("h4", "", "Neighbours"), neighbours.length ? chips(neighbours) : make("p", "note", "None."));
    }
    if (card.dataset.history) {
      card.append(make("h4", "", "History"), make("div", ""));
      fillHistory(area, card.lastChild);
    }
    mark([area, ...neighbours], travel);
  }

  // The id as typed; then a full postcode's sector or district; then the id however it is spaced.
  const tidy = (text) => text.trim().toUpperCase().replace(/\s+/g, " "), squash = (text) => tidy(text).replaceAll(" ", "");
  function find(text) {
    const where = (test) => ids.flatMap((id, area) => (test(id) ? [area] : []));
    const [, district, digit] = squash(text).match(/^([A-Z]{1,2}\d[A-Z\d]?)(\d)[A-Z]{2}$/) ?? [];
    const tests = [
      (id) => id === text.trim(),
      (id) => tidy(id) === tidy(text),
      (id) => district && tidy(id) === `${district} ${digit}`,
      (id) => district && tidy(id) === district,
      (id) => tidy(id).startsWith(`${tidy(text)} `),
      (id) => squash(id) === squash(text),
    ];
    const matches = tests.reduce((found, test) => (found.length ? found : where(test)), []);
    const start = district ? `${district} ` : tidy(text);
    return { matches, near: matches.length ? matches : where((id) => tidy(id).startsWith(start)) };
  }

  function search() {
    if (!box.value.trim()) return;
    const { matches, near } = find(box.value);
    if (matches.length === 1) return show(matches[0], true);
    const said = matches.length ? `${matches.length} areas match` : "No area of this table matches";
    card.replaceChildren(make("p", "", `${said} “${box.value.trim()}”.`));
    if (near.length && !matches.length) card.append(make("h4", "", "Similar ids"));
    card.append(chips(near.slice(0, 24)));
  }

  const details = {
    Change: (area) => change(value("change", area)),
    Uncertainty: interval,
    "Raw O/E": (area) => `O/E ${fixed(value("raw_oe", area), 2)}`,
  };
  const describe = (area, layer) =>
    [ids[area], `factor ${fixed(value("relativity", area), 3)}`, details[layer]?.(area)].filter(Boolean).join(" · ");
  const mark = drawMap(data, describe, (area) => show(area, false));

  // Until an area is chosen, the card offers those at each end.
  const ends = data.columns.change ? ["change", "Largest rises", "Largest falls"] : ["relativity", "Highest", "Lowest"];
  const ranked = [...ids.keys()].filter((area) => value(ends[0], area) !== null);
  ranked.sort((a, b) => value(ends[0], b) - value(ends[0], a));
  const label = data.columns.change ? (area) => change(value("change", area)) : undefined;
  card.append(make("h4", "", ends[1]), chips(ranked.slice(0, 6), label));
  card.append(make("h4", "", ends[2]), chips(ranked.slice(-6).reverse(), label));

  // MLflow's artifact viewer forbids forms, so the search is not one.
  box.onkeydown = (event) => { if (event.key === "Enter") search(); };
  document.getElementById("go").onclick = search;
  for (const button of document.querySelectorAll("button.area")) {
    button.onclick = () => {
      box.value = button.textContent;
      search();
      document.getElementById("map").scrollIntoView();
      card.focus({ preventScroll: true });
    };
  }
  // Nor does it let a page follow a link to a part of itself.
  for (const link of document.querySelectorAll("a[href^='#']")) {
    link.onclick = (event) => {
      if (location.protocol !== "blob:") return;
      event.preventDefault();
      document.querySelector(link.hash).focus();
      document.querySelector(link.hash).scrollIntoView();
    };
  }
  const reading = new IntersectionObserver((seen) => {
    for (const { target, isIntersecting } of seen) {
      const link = document.querySelector(`.contents a[href="#${target.id}"]`);
      if (link) link.ariaCurrent = isIntersecting ? "location" : null;
    }
  }, { rootMargin: "-25% 0px -74% 0px" });
  for (const section of document.querySelectorAll("section")) reading.observe(section);
})();
