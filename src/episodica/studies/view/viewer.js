"use strict";
const element = (id) => document.getElementById(id);
const add = (parent, tag, text = "") => parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
const { layers, projections, trials } = JSON.parse(element("data").textContent);
const RULES = { xcal: "XCAL", "ec-ca1": "EC-CA1", chl: "CHL", fixed: "fixed" };
const POOL_GAP = 3;

// Values are bytes: 0 is no synapse, and 1 to 255 stand for 0 to 1. The colours are viridis.
const STOPS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const COLOURS = Array.from({ length: 256 }, (_, level) => {
  if (level === 0) return "#e4e7eb";
  const place = ((level - 1) / 254) * 4, stop = Math.min(3, Math.floor(place));
  return `rgb(${STOPS[stop].map((low, i) => Math.round(low + (place - stop) * (STOPS[stop + 1][i] - low)))})`;
});

const unpacked = new Map();
function unpack(text) {
  if (!unpacked.has(text)) {
    const characters = atob(text), bytes = new Uint8Array(characters.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    unpacked.set(text, new Response(stream).arrayBuffer().then((buffer) => new Uint8Array(buffer)));
  }
  return unpacked.get(text);
}

let unitCount = 0, selected = null, incoming = true, timer = null, latestDraw = 0;

for (const layer of layers) {
  const [poolRows, poolColumns, rows, columns] = layer.shape.length === 4 ? layer.shape : [1, 1, ...layer.shape];
  const size = poolRows * poolColumns * rows * columns;
  const cell = Math.max(1, Math.min(size < 100 ? 22 : 9, Math.floor(230 / Math.max(poolRows * rows, poolColumns * columns))));
  const poolWidth = columns * cell + POOL_GAP, poolHeight = rows * cell + POOL_GAP;
  const corner = (unit) => {
    const pool = Math.floor(unit / (rows * columns)), within = unit % (rows * columns);
    return [
      (pool % poolColumns) * poolWidth + (within % columns) * cell,
      Math.floor(pool / poolColumns) * poolHeight + Math.floor(within / columns) * cell,
    ];
  };
  const figure = add(element("layers"), "figure"), caption = add(figure, "figcaption"), canvas = add(figure, "canvas");
  Object.assign(canvas, { width: poolColumns * poolWidth - POOL_GAP, height: poolRows * poolHeight - POOL_GAP });
  Object.assign(layer, { size, cell, corner, figure, caption, canvas, start: unitCount });
  unitCount += size;
  canvas.addEventListener("click", ({ offsetX, offsetY }) => {
    for (let unit = 0; unit < size; unit++) {
      const [x, y] = corner(unit);
      if (offsetX >= x && offsetX < x + cell && offsetY >= y && offsetY < y + cell) selected = { layer, unit };
    }
    draw();
  });
}

for (const projection of projections) {
  projection.row = add(element("wiring").tBodies[0], "tr");
  projection.row.title = projection.name;
  const texts = [`${projection.sender} → ${projection.receiver}`, projection.sign, RULES[projection.rule], "", ""];
  for (const text of texts) add(projection.row, "td", text);
  projection.row.cells[4].className = "number";
}
for (const trial of trials) add(element("trial"), "option", trial.label);
for (let x = 0; x < 90; x++) {
  Object.assign(element("ramp").getContext("2d"), { fillStyle: COLOURS[1 + Math.round((x / 89) * 254)] }).fillRect(x, 0, 1, 10);
}

const touchesSelected = (projection) => selected?.layer.name === (incoming ? projection.receiver : projection.sender);

/** The selected unit's weights, laid out over the units at their other end. */
async function selectedWeights() {
  const values = new Uint8Array(unitCount), { layer, unit } = selected;
  for (const projection of projections.filter((p) => touchesSelected(p) && p.weights)) {
    const other = layers.find(({ name }) => name === (incoming ? projection.sender : projection.receiver));
    const weights = await unpack(projection.weights);
    for (let i = 0; i < other.size; i++) {
      values[other.start + i] ||= incoming ? weights[i * layer.size + unit] : weights[unit * other.size + i];
    }
  }
  return values;
}

function paint(layer, values) {
  const context = layer.canvas.getContext("2d"), side = layer.cell - (layer.cell > 5 ? 1 : 0);
  context.clearRect(0, 0, layer.canvas.width, layer.canvas.height);
  let sum = 0, count = 0;
  for (let unit = 0; unit < layer.size; unit++) {
    const level = values[layer.start + unit];
    if (level) [sum, count] = [sum + (level - 1) / 254, count + 1];
    context.fillStyle = COLOURS[level];
    context.fillRect(...layer.corner(unit), side, side);
  }
  if (selected?.layer === layer) {
    Object.assign(context, { strokeStyle: "#d55e00", lineWidth: 2 }).strokeRect(...layer.corner(selected.unit), side, side);
  }
  layer.caption.textContent = count ? `${layer.name}: mean ${(sum / count).toFixed(2)}` : layer.name;
}

async function draw() {
  const thisDraw = ++latestDraw, trial = trials[element("trial").selectedIndex];
  const cycle = element("cycle").valueAsNumber, quarter = Math.floor(((cycle - 1) * 4) / trial.cycles);
  const values = selected ? await selectedWeights() : (await unpack(trial.activity)).subarray((cycle - 1) * unitCount);
  if (thisDraw !== latestDraw) return;
  layers.forEach((layer, number) => {
    paint(layer, values);
    layer.figure.classList.toggle("off", !selected && !trial.layers_on[number]);
    if (!selected && !trial.layers_on[number]) layer.caption.textContent = `${layer.name}: off`;
  });
  projections.forEach((projection, number) => {
    const on = trial.projections_on[number], { cells, classList } = projection.row;
    cells[3].textContent = trial.learning[number] ? "yes" : "";
    cells[4].textContent = on ? String(Number(trial.scales[number][quarter].toPrecision(3))) : "off";
    classList.toggle("off", !on);
    classList.toggle("touched", touchesSelected(projection));
  });
  const missing = projections.filter((p) => touchesSelected(p) && !p.weights).map((p) => ` ${p.name} is too large to show.`);
  element("clock").textContent = `cycle ${cycle}, quarter ${quarter + 1}`;
  element("message").textContent = selected
    ? `Weights ${incoming ? "into" : "out of"} unit ${selected.unit} of ${selected.layer.name}.${missing.join("")}`
    : "Activity. Click a unit to see its weights.";
  element("direction").textContent = incoming ? "Show outgoing" : "Show incoming";
  element("direction").hidden = element("back").hidden = !selected;
}

function play(on) {
  clearInterval(timer);
  element("play").textContent = on ? "Pause" : "Play";
  timer = on && setInterval(() => {
    element("cycle").value = (element("cycle").valueAsNumber % trials[0].cycles) + 1;
    draw();
  }, 70);
}

Object.assign(element("cycle"), { max: trials[0].cycles, value: (trials[0].cycles * 3) / 4 });
for (const id of ["cycle", "trial"]) element(id).addEventListener("input", () => { selected = null; draw(); });
element("play").addEventListener("click", () => { selected = null; play(!timer); });
element("back").addEventListener("click", () => { selected = null; draw(); });
element("direction").addEventListener("click", () => { incoming = !incoming; draw(); });
draw();
