"use strict";
const element = (id) => document.getElementById(id);
const add = (parent, tag, text = "") => parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
const { layers, projections, trials } = JSON.parse(element("data").textContent);
const RULES = { xcal: "XCAL", "ec-ca1": "EC-CA1", chl: "CHL", fixed: "fixed" };
const POOL_GAP = 3;

// Values are bytes: 0 is no synapse or a lesioned unit, and 1 to 255 stand for 0 to 1. The colours are viridis.
const STOPS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const COLOURS = Array.from({ length: 256 }, (_, level) => {
  if (level === 0) return "#e4e7eb";
  const place = ((level - 1) / 254) * 4, stop = Math.min(3, Math.floor(place));
  return `rgb(${STOPS[stop].map((low, i) => Math.round(low + (place - stop) * (STOPS[stop + 1][i] - low)))})`;
});

const number = (level) => ((level - 1) / 254).toFixed(2);
const sum = (values) => values.reduce((total, value) => total + Number(value), 0);

async function unpack(text) {
  const characters = atob(text), bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** A projection's weights at a stage: the sum of its changes until then, in bytes that wrap around. */
function weightsAt(projection, stage) {
  const changes = projection.changes.slice(0, stage + 1).filter(Boolean);
  if (projection.summed !== changes.length) {
    projection.summed = changes.length;
    projection.weights = (async () => {
      const total = new Uint8Array(layerNamed(projection.sender).size * layerNamed(projection.receiver).size);
      for (const text of changes) {
        const change = await unpack(text);
        for (let i = 0; i < total.length; i++) total[i] += change[i];
      }
      return total;
    })();
  }
  return projection.weights;
}

// `pointed` is the unit under the mouse or the arrow keys, and `selected` the one that was clicked.
let unitCount = 0, pointed = null, selected = null, showWeights = false, incoming = true, timer = null, latestDraw = 0;
const layerNamed = (name) => layers.find((layer) => layer.name === name);
const chosenTrial = () => trials[element("trial").selectedIndex];

function select(place) {
  selected = place;
  showWeights = Boolean(place) && !timer;  // while it plays, the unit's activity is followed instead
  draw();
}

function point(place) {
  if (place?.layer === pointed?.layer && place?.unit === pointed?.unit) return;
  pointed = place;
  draw();
}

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

  const unitAt = (x, y) => {
    const [column, row] = [Math.floor((x % poolWidth) / cell), Math.floor((y % poolHeight) / cell)];
    const pool = Math.floor(y / poolHeight) * poolColumns + Math.floor(x / poolWidth);
    const inside = x >= 0 && y >= 0 && x < canvas.width && y < canvas.height && column < columns && row < rows;
    return inside ? { layer, unit: (pool * rows + row) * columns + column } : null;
  };
  Object.assign(canvas, { tabIndex: 0, role: "application", ariaLabel: `Units of ${layer.name}` });
  canvas.addEventListener("mousemove", ({ offsetX, offsetY }) => point(unitAt(offsetX, offsetY)));
  canvas.addEventListener("click", ({ offsetX, offsetY }) => select((pointed = unitAt(offsetX, offsetY)) ?? selected));
  canvas.addEventListener("focus", () => pointed?.layer === layer || point({ layer, unit: 0 }));
  for (const leaving of ["mouseleave", "blur"]) canvas.addEventListener(leaving, () => pointed?.layer === layer && point(null));
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const here = pointed?.layer === layer ? pointed : { layer, unit: 0 }, [x, y] = corner(here.unit);
    const moved = (distance) => unitAt(x + step[0] * distance, y + step[1] * distance);
    if (step) point(moved(cell) ?? moved(cell + POOL_GAP) ?? here);
    else if (event.key === "Enter" || event.key === " ") select(here);
    else return;
    event.preventDefault();
  });
}

for (const projection of projections) {
  projection.row = add(element("wiring").tBodies[0], "tr");
  projection.row.title = projection.name;
  const texts = [`${projection.sender} → ${projection.receiver}`, projection.sign, RULES[projection.rule] ?? projection.rule, "", ""];
  for (const text of texts) add(projection.row, "td", text);
  projection.row.cells[4].className = "number";
}
for (const trial of trials) {
  add(element("trial"), "option", trial.label + (trial.forks ? ` [${trial.forks}]` : ""));
  trial.cycles = sum(trial.phases);
}
for (let x = 0; x < 90; x++) {
  Object.assign(element("ramp").getContext("2d"), { fillStyle: COLOURS[1 + Math.round((x / 89) * 254)] }).fillRect(x, 0, 1, 10);
}

const hasWeights = ({ changes }) => typeof changes?.[chosenTrial().stage] === "string";
const touchesSelected = (projection) => showWeights && selected.layer.name === (incoming ? projection.receiver : projection.sender);

/** The selected unit's weights at the chosen stage, laid out over the units at their other end. */
async function selectedWeights() {
  const values = new Uint8Array(unitCount), { layer, unit } = selected, into = incoming, { stage } = chosenTrial();
  values.byProjection = [];
  for (const projection of projections.filter((p) => touchesSelected(p) && hasWeights(p))) {
    const other = layerNamed(into ? projection.sender : projection.receiver), weights = await weightsAt(projection, stage);
    const own = Array.from({ length: other.size }, (_, i) => weights[into ? i * layer.size + unit : unit * other.size + i]);
    own.forEach((level, i) => { values[other.start + i] ||= level; });
    values.byProjection.push({ name: projection.name, other, own });
  }
  return values;
}

function paint(layer, values) {
  const context = layer.canvas.getContext("2d"), side = layer.cell - (layer.cell > 5 ? 1 : 0);
  context.clearRect(0, 0, layer.canvas.width, layer.canvas.height);
  let total = 0, count = 0;
  for (let unit = 0; unit < layer.size; unit++) {
    const level = values[layer.start + unit];
    if (level) [total, count] = [total + level, count + 1];
    context.fillStyle = COLOURS[level];
    context.fillRect(...layer.corner(unit), side, side);
  }
  for (const [place, strokeStyle] of [[pointed, "#f0f"], [selected, "#d55e00"]]) {
    if (place?.layer === layer) Object.assign(context, { strokeStyle, lineWidth: 2 }).strokeRect(...layer.corner(place.unit), side, side);
  }
  layer.caption.textContent = count ? `${layer.name}: mean ${number(total / count)}` : layer.name;
}

/** The numbers: the activity of the selected and the pointed unit, and the weight between them. */
function inWords(trial, activity, weights) {
  const named = ({ layer, unit }) => `unit ${unit} of ${layer.name}`;
  const texts = [selected, pointed].filter(Boolean).map((place) => {
    const level = activity[place.layer.start + place.unit], on = trial.layers_on[layers.indexOf(place.layer)];
    return `Activity of ${named(place)}: ${on ? (level ? number(level) : "lesioned") : "off"}.`;
  });
  for (const { name, other, own } of weights?.byProjection ?? []) {
    if (other === pointed?.layer) texts.push(`Weight in ${name}: ${own[pointed.unit] ? number(own[pointed.unit]) : "no synapse"}.`);
  }
  return [...new Set(texts)].join(" ");
}

const PHASE_COLOURS = ["#fff", "#8fcdf0", "#fbd9bd"];  // idle, plus and minus

/** Draws a trial's phases, or sleep's phases, stability and events, above the slider. */
function drawTrace() {
  const trial = chosenTrial(), { sleep } = trial, canvas = element("trace"), height = sleep ? 96 : 16, top = sleep ? 16 : 0;
  canvas.style.height = `${height}px`;
  const width = canvas.clientWidth, context = canvas.getContext("2d");
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px sans-serif";
  const x = (index) => (Math.max(0, Math.min(index, trial.cycles - 1)) * width) / Math.max(1, trial.cycles - 1);
  const band = (from, to, fillStyle) => Object.assign(context, { fillStyle }).fillRect(x(from), top, x(to) - x(from) + 1, height);
  const write = (text, left, y, textAlign = "left") => Object.assign(context, { fillStyle: "#1f2933", textAlign }).fillText(text, left, y);
  if (!sleep) {
    trial.phases.forEach((length, phase) => {
      const start = sum(trial.phases.slice(0, phase)), plus = phase > 0 && phase === trial.phases.length - 1;
      band(start - 0.5, start + length, PHASE_COLOURS[plus ? 1 : 2]);
      context.clearRect(x(start - 0.5) - 1, 0, 1, height);
      if (plus || (phase === 0 && trial.phases.length > 1)) write(plus ? "plus" : "minus", x(start - 0.5) + 4, 12);
    });
    return;
  }
  // Plus phases go on top, since some last only one cycle.
  for (const shown of [2, 1]) sleep.phase.forEach((phase, index) => phase === shown && band(index, index + 1, PHASE_COLOURS[phase]));
  // All that matters happens just under 1, so the scale is that of the logarithm of what is missing to 1.
  const nines = (stability) => -Math.log10(Math.max(1 - stability, 1e-7));
  const [low, high] = [nines(sleep.minus_threshold) - 1.5, nines(sleep.plus_threshold) + 1];
  const y = (stability) => top + 1 + (height - top - 2) * Math.max(0, Math.min(1, (high - nines(stability)) / (high - low)));
  const line = (points, strokeStyle, dashes = []) => {
    Object.assign(context, { strokeStyle }).beginPath();
    context.setLineDash(dashes);
    for (const each of points) context.lineTo(...each);
    context.stroke();
  };
  for (const level of [sleep.plus_threshold, sleep.minus_threshold]) line([[0, y(level)], [width, y(level)]], "#7b8794", [4, 3]);
  line(sleep.stability.map((stability, index) => [x(index), y(stability)]), "#1f2933");
  let free = 0;
  for (const { cycle, item } of sleep.events.filter(({ cycle }) => cycle - sleep.first < trial.cycles)) {
    const at = x(cycle - sleep.first), room = context.measureText(item).width + 6;
    line([[at, 2], [at, height]], "#d55e00");
    if (Math.max(at, room) - room >= free) write(item, (free = Math.max(at, room)) - 3, 11, "right");
  }
}

function describeSleep({ sleep, cycles }) {
  element("sleep").hidden = !sleep;
  if (!sleep) return;
  const thresholds = [sleep.plus_threshold, sleep.minus_threshold].map((level) => Number(level.toFixed(7))).join(" and ");
  element("sleep").textContent = `The curve is stability, stretched towards 1, and the dashes are its thresholds, ${thresholds}.
    Plus phases are blue, and minus phases orange. ` + (sleep.block_events
    ? `A red line is a learning event, named after the nearest item. This stretch meets ${sleep.events.length} of the ${sleep.block_events}`
    : "There was no learning event") + ` in the block's ${sleep.block_cycles.toLocaleString("en")} cycles.`;
  for (const { cycle, first_plus_cycle, item, match } of sleep.events) {
    const button = add(element("sleep"), "button", `${item} (cycle ${cycle}, match ${match.toFixed(2)})`);
    button.addEventListener("click", () => goTo(Math.min(first_plus_cycle - sleep.first + 1, cycles)));
  }
}

function clock({ sleep, phases, quarters }, cycle, phase) {
  if (!sleep) return `cycle ${cycle}, ${quarters ? "quarter" : "phase"} ${phase + 1} of ${phases.length}`;
  const state = ["no", "plus", "minus"][sleep.phase[cycle - 1]];
  return `cycle ${sleep.first + cycle - 1}, ${state} phase, stability\u00a0${sleep.stability[cycle - 1].toFixed(6)}`;
}

async function draw() {
  const thisDraw = ++latestDraw, trial = chosenTrial(), cycle = element("cycle").valueAsNumber;
  const phase = trial.phases.findIndex((_, index) => cycle <= sum(trial.phases.slice(0, index + 1)));
  trial.unpacked ??= trial.activity ? unpack(trial.activity) : new Uint8Array(trial.cycles * unitCount);
  const weights = showWeights ? await selectedWeights() : null;
  const activity = (await trial.unpacked).subarray((cycle - 1) * unitCount);
  if (thisDraw !== latestDraw) return;
  layers.forEach((layer, index) => {
    const off = !showWeights && !trial.layers_on[index];
    paint(layer, weights ?? activity);
    layer.figure.classList.toggle("off", off);
    if (off) layer.caption.textContent = `${layer.name}: off`;
  });
  projections.forEach((projection, index) => {
    const on = trial.projections_on[index], { cells, classList } = projection.row;
    cells[3].textContent = trial.learning[index] ? "yes" : "";
    cells[4].textContent = on ? String(Number(trial.scales[index][phase].toPrecision(3))) : "off";
    classList.toggle("off", !on);
    classList.toggle("touched", touchesSelected(projection));
  });
  const missing = projections.filter((p) => touchesSelected(p) && !hasWeights(p)).map((p) => ` ${p.name} is too large to show at this stage.`);
  element("clock").textContent = clock(trial, cycle, phase);
  element("value").textContent = inWords(trial, activity, weights);
  element("message").textContent = showWeights
    ? `Weights ${incoming ? "into" : "out of"} unit ${selected.unit} of ${selected.layer.name}.${missing.join("")}`
    : `Activity. Point at a unit for its value, or click it to ${timer ? "follow it" : "see its weights"}.`;
  Object.assign(element("direction"), { hidden: !showWeights, textContent: incoming ? "Show outgoing" : "Show incoming" });
  Object.assign(element("back"), { hidden: !selected, textContent: showWeights ? "Show activity" : "Show its weights" });
}

function goTo(cycle) {
  element("cycle").value = cycle;
  showWeights = false;
  draw();
}

function play(on) {
  clearInterval(timer);
  element("play").textContent = on ? "Pause" : "Play";
  element("value").ariaLive = on ? "off" : "polite";
  const step = () => goTo((element("cycle").valueAsNumber % chosenTrial().cycles) + 1);
  timer = on && setInterval(step, chosenTrial().sleep ? 30 : 70);
  draw();
}

/** Opens a trial where its answer is read, and sleep in its first event. Weights stay in view, to be compared. */
function openTrial() {
  const trial = chosenTrial(), { sleep, phases, cycles } = trial, event = sleep?.events[0];
  element("cycle").max = cycles;
  element("cycle").value = sleep ? (event ? event.first_plus_cycle - sleep.first + 1 : 1) : sum(phases.slice(0, -1)) || cycles;
  element("details").textContent = trial.details ?? "";
  describeSleep(trial);
  drawTrace();
  play(Boolean(timer));
}

element("trial").addEventListener("input", openTrial);
element("cycle").addEventListener("input", ({ target }) => goTo(target.value));
element("trace").addEventListener("click", ({ offsetX, target }) => goTo(1 + Math.round((offsetX / target.clientWidth) * (chosenTrial().cycles - 1))));
element("play").addEventListener("click", () => play(!timer));
element("back").addEventListener("click", () => { showWeights = !showWeights; play(false); });
element("direction").addEventListener("click", () => { incoming = !incoming; draw(); });
addEventListener("keydown", ({ key }) => key === "Escape" && select(null));
addEventListener("resize", drawTrace);

// The first view is sleep if that was asked for, and else the latest stage with the most of the network on.
const merit = (trial) => [Number(trial.asked_for ?? 0), sum(trial.layers_on), sum(trial.projections_on), trial.stage];
const better = (one, other) => merit(other).map((value, index) => value - merit(one)[index]).find(Boolean) ?? 0;
element("trial").selectedIndex = trials.indexOf([...trials].sort(better)[0]);
openTrial();
