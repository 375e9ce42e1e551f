const byId = (id) => document.getElementById(id);
const unique = (values) => [...new Set(values)];
const figures = unique(points.flatMap((point) => Object.keys(point.figures)));
const ACCURACY = "Validation %";

function draw(parent, tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

// Logarithmic where the values span a wide range.
function axis(values, from, to) {
  const room = Math.max(Math.abs(to - from) / 70, 3); // for this many labels
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const wide = least > 0 && most / least > 8, warp = wide ? Math.log : (value) => value;
  const margin = (warp(most) - warp(least)) * 0.05 || 1, low = warp(least) - margin, high = warp(most) + margin;
  const place = (value) => from + ((to - from) * (warp(value) - low)) / (high - low);
  const round = (rough) => [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(rough))).find((s) => s >= rough);
  const step = round((high - low) / room), ticks = [];
  for (let tick = wide ? round(Math.exp(low)) : Math.ceil(low / step) * step; warp(tick) <= high; ) {
    ticks.push(tick);
    tick = wide ? round(tick * 1.01) : tick + step;
  }
  return { place, ticks: ticks.filter((_, n) => n % Math.ceil(ticks.length / room) === 0) };
}

function plot() {
  const svg = byId("plot"), [x, y, key] = ["x", "y", "colour"].map((id) => byId(id).value);
  const known = points.filter((point) => x in point.figures && y in point.figures);
  const right = svg.clientWidth - 15;
  const across = axis(known.map((point) => point.figures[x]), 75, right);
  const up = axis(known.map((point) => point.figures[y]), 370, 10);
  const label = (value) => value.toLocaleString("en", { maximumSignificantDigits: 6 });
  svg.replaceChildren();
  for (const tick of across.ticks) {
    draw(svg, "path", { d: `M${across.place(tick)} 10V370`, stroke: "#e6eaf0" });
    draw(svg, "text", { x: across.place(tick), y: 388, "text-anchor": "middle" }, label(tick));
  }
  for (const tick of up.ticks) {
    draw(svg, "path", { d: `M75 ${up.place(tick)}H${right}`, stroke: "#e6eaf0" });
    draw(svg, "text", { x: 69, y: up.place(tick) + 4, "text-anchor": "end" }, label(tick));
  }
  draw(svg, "text", { x: (75 + right) / 2, y: 412, "text-anchor": "middle" }, x);
  draw(svg, "text", { transform: "translate(13 190) rotate(-90)", "text-anchor": "middle" }, y);
  const values = unique(points.map((point) => point.keys[key]));
  const colourOf = (value) => colours[values.indexOf(value) % colours.length];
  for (const point of known.filter((each) => each.status === "front" || !byId("front").checked)) {
    const colour = colourOf(point.keys[key]);
    const dot = draw(draw(svg, "a", { href: `#point-${point.point}` }), "circle", {
      cx: across.place(point.figures[x]), cy: up.place(point.figures[y]), r: 6, stroke: colour, "stroke-width": 2,
      fill: point.status === "front" ? colour : "transparent", opacity: point.status.startsWith("misses") ? 0.3 : 1,
    });
    const lines = Object.entries({ ...point.keys, ...point.figures }).map(([name, value]) => `${name}: ${label(value)}`);
    draw(dot, "title", {}, [`Point ${point.point} (${point.status})`, ...lines].join("\n"));
  }
  byId("legend").replaceChildren(...values.map((value) =>
    Object.assign(document.createElement("label"), { textContent: `● ${value}`, style: `color: ${colourOf(value)}` })));
  for (const row of byId("points").tBodies[0].rows) row.hidden = byId("front").checked && row.className !== "front";
}

function sortBy(heading) {
  const body = byId("points").tBodies[0], sign = (heading.sign = -(heading.sign ?? -1));
  const text = (row) => row.cells[heading.cellIndex].textContent.replaceAll(",", "");
  const compare = (a, b) => parseFloat(a) - parseFloat(b) || a.localeCompare(b);
  body.append(...[...body.rows].sort((a, b) => sign * compare(text(a), text(b))));
}

for (const [id, names] of [["x", figures], ["y", figures], ["colour", Object.keys(points[0].keys)]])
  byId(id).append(...names.map((name) => new Option(name)));
byId("x").value = figures.find((name) => name.includes("+")) ?? figures.find((name) => name !== ACCURACY);
byId("y").value = ACCURACY;
for (const id of ["x", "y", "colour", "front"]) byId(id).onchange = plot;
for (const heading of byId("points").tHead.rows[0].cells) {
  heading.onclick = () => sortBy(heading);
  heading.onkeydown = (event) => event.key === "Enter" && sortBy(heading);
}
onresize = plot;
plot();
