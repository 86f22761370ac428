// The zoomable map. Areas of one colour share a path, so a national map is about ten fills of a canvas.
function drawMap(data, describe, onPick) {
  const canvas = document.getElementById("canvas"), pen = canvas.getContext("2d"), tip = document.getElementById("tip");
  const count = data.columns.area.length, rings = Array.from({ length: count }, () => []);
  const boxes = Array.from({ length: count }, () => [Infinity, Infinity, -Infinity, -Infinity]);
  for (const [owner, ...points] of data.rings) {
    const box = boxes[owner];
    for (let k = 0; k < points.length; k++) {
      if (k > 1) points[k] += points[k - 2];
      box[k % 2] = Math.min(box[k % 2], points[k]);
      box[2 + (k % 2)] = Math.max(box[2 + (k % 2)], points[k]);
    }
    rings[owner].push(points);
  }
  let layer = data.layers[0], view = { x: 0, y: 0, scale: 1 }, whole = 1, marked = [], asked = false;
  const size = () => [canvas.clientWidth, canvas.clientHeight];
  const toMap = (px, py) => [view.x + (px - size()[0] / 2) / view.scale, view.y + (py - size()[1] / 2) / view.scale];

  // closePath takes time in proportion to the whole path, so each ring is closed by a line.
  function pathOf(areas) {
    const path = new Path2D();
    for (const area of areas) for (const ring of rings[area]) {
      path.moveTo(ring[0], ring[1]);
      for (let k = 2; k < ring.length; k += 2) path.lineTo(ring[k], ring[k + 1]);
      path.lineTo(ring[0], ring[1]);
    }
    return path;
  }

  function within(left, top, right, bottom) {
    const found = [];
    boxes.forEach((b, area) => { if (b[0] <= right && b[2] >= left && b[1] <= bottom && b[3] >= top) found.push(area); });
    return found;
  }

  function outline(path, colour, width) {
    pen.strokeStyle = colour;
    pen.lineWidth = width / view.scale;
    pen.stroke(path);
  }

  function paint() {
    asked = false;
    const [width, height] = size(), ratio = devicePixelRatio, [left, top] = toMap(0, 0), k = ratio * view.scale;
    canvas.width = width * ratio;
    canvas.height = height * ratio;
    pen.setTransform(k, 0, 0, k, -left * k, -top * k);
    const visible = within(left, top, ...toMap(width, height)), groups = {};
    for (const area of visible) (groups[layer.classes[area]] ??= []).push(area);
    const paths = Object.entries(groups).map(([digit, areas]) => [layer.colours[digit] ?? data.noValue, pathOf(areas)]);
    for (const [colour, path] of paths) {
      pen.fillStyle = colour;
      pen.fill(path, "evenodd");
      if (visible.length > 2500 && data.kind !== "tiles") outline(path, colour, 1 / ratio);
    }
    if (visible.length <= 2500) for (const [, path] of paths) outline(path, "#56627055", 1 / ratio);
    pen.lineJoin = "round";
    outline(pathOf(marked.slice(1)), "#1c2530", 1);
    outline(pathOf(marked.slice(0, 1)), "#fff", 6);
    outline(pathOf(marked.slice(0, 1)), "#1c2530", 3);
    canvas.dataset.zoom = (view.scale / whole).toFixed(1);
  }

  function repaint() {
    if (!asked) requestAnimationFrame(paint);
    asked = true;
  }

  function frame([left, top, right, bottom], margin) {
    const scale = Math.min(size()[0] / (right - left + 1), size()[1] / (bottom - top + 1)) / margin;
    view = { x: (left + right) / 2, y: (top + bottom) / 2, scale };
    repaint();
  }

  function reset() {
    frame([0, 0, ...data.size], 1.06);
    whole = view.scale;
  }

  function zoom(factor, px = size()[0] / 2, py = size()[1] / 2) {
    const [x, y] = toMap(px, py), scale = Math.min(Math.max(view.scale * factor, whole), 600 * whole);
    view = { x: x - (x - view.x) * view.scale / scale, y: y - (y - view.y) * view.scale / scale, scale };
    repaint();
  }

  function pan(dx, dy) {
    view.x = Math.min(Math.max(view.x + dx / view.scale, 0), data.size[0]);
    view.y = Math.min(Math.max(view.y + dy / view.scale, 0), data.size[1]);
    repaint();
  }

  const probe = document.createElement("canvas").getContext("2d");
  function areaAt(px, py) {
    const [x, y] = toMap(px, py);
    return within(x, y, x, y).find((area) => probe.isPointInPath(pathOf([area]), x, y, "evenodd"));
  }

  function pick(px, py) {
    const area = areaAt(px, py);
    if (area !== undefined) onPick(area);
  }

  let drag = null;
  canvas.onpointerdown = (event) => {
    drag = { x: event.clientX, y: event.clientY, moved: 0 };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const area = drag ? undefined : areaAt(event.offsetX, event.offsetY);
    tip.hidden = area === undefined;
    if (drag) {
      const dx = drag.x - event.clientX, dy = drag.y - event.clientY;
      drag = { x: event.clientX, y: event.clientY, moved: drag.moved + Math.hypot(dx, dy) };
      pan(dx, dy);
    } else if (!tip.hidden) {
      tip.textContent = describe(area, layer.name);
      tip.style.left = `${Math.min(event.offsetX + 14, size()[0] - tip.offsetWidth - 4)}px`;
      tip.style.top = `${Math.max(event.offsetY - 34, 4)}px`;
    }
  };
  canvas.onpointerup = (event) => {
    if (drag?.moved < 5) pick(event.offsetX, event.offsetY);
    drag = null;
  };
  canvas.onpointercancel = canvas.onpointerleave = () => { drag = null; tip.hidden = true; };
  canvas.ondblclick = (event) => zoom(2, event.offsetX, event.offsetY);
  // The wheel scrolls the page until the reader has chosen the map.
  canvas.addEventListener("wheel", (event) => {
    if (document.activeElement !== canvas && !event.ctrlKey) return;
    event.preventDefault();
    zoom(Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY), 120) / 300), event.offsetX, event.offsetY);
  }, { passive: false });
  const keys = {
    "+": () => zoom(1.8), "=": () => zoom(1.8), "-": () => zoom(1 / 1.8), 0: reset,
    ArrowLeft: () => pan(-60, 0), ArrowRight: () => pan(60, 0), ArrowUp: () => pan(0, -60), ArrowDown: () => pan(0, 60),
    Enter: () => pick(size()[0] / 2, size()[1] / 2),
  };
  canvas.onkeydown = (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  };
  for (const button of document.querySelectorAll("[data-key]")) button.onclick = keys[button.dataset.key];

  function choose(chosen) {
    layer = data.layers[chosen];
    document.querySelectorAll(".legend").forEach((legend, place) => { legend.hidden = place !== chosen; });
    repaint();
  }
  document.getElementsByName("layer").forEach((radio, place) => { radio.onchange = () => choose(place); });
  new ResizeObserver(() => (view.scale === whole ? reset() : repaint())).observe(canvas);

  return function mark(areas, travel) {
    marked = areas;
    const box = [0, 1, 2, 3].map((k) => (k < 2 ? Math.min : Math.max)(...areas.map((area) => boxes[area][k])));
    if (travel && Number.isFinite(box[0])) frame(box, 3);
    zoom(1);
  };
}
