// Names come from the model's file, so they enter the page only as text nodes and properties, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);
const steps = report.steps;
const rowHeight = 24;
let chosen = null;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function drawing(tag, attributes) {
  const made = document.createElementNS(byId("edges").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const digits = (number) => String(Number(number.toPrecision(3)));
const time = (ms) => (ms >= 1 ? `${digits(ms)} ms` : `${digits(ms * 1000)} µs`);
const size = (bytes) => (bytes >= 1e6 ? `${digits(bytes / 1e6)} MB` : `${digits(bytes / 1e3)} kB`);
const share = (ms) => `${((100 * ms) / (report.ms || 1)).toFixed(1)}%`;
const overFloor = (part) => (part.floor_ms > 0 ? `${(part.ms / part.floor_ms).toFixed(1)}×` : "-");
const floorShare = (step) => Math.min(1, step.floor_ms / (step.ms || 1));

// Gives each step its start, its readers and its family, and returns the families, the slowest first.
function prepareSteps() {
  const families = new Map();
  let start = 0;
  steps.forEach((step, index) => {
    const name = step.kernel.includes(">") ? "chain of layers" : step.kernel.split(" ")[0];
    if (!families.has(name)) families.set(name, { name, count: 0, ms: 0, floor_ms: 0 });
    const family = families.get(name);
    family.count += 1;
    family.ms += step.ms;
    family.floor_ms += step.floor_ms;
    Object.assign(step, { index, start, family, readers: [], edges: [] });
    for (const source of step.sources) steps[source].readers.push(index);
    start += step.ms;
  });
  const colours = ["#3b7ddd", "#2f9e6e", "#d99a00", "#9c5fd4", "#d6538b", "#1aa3b8", "#8a9a1f", "#a9714b"];
  const ordered = [...families.values()].sort((a, b) => b.ms - a.ms);
  ordered.forEach((family, rank) => (family.colour = colours[rank] ?? "#868e96"));
  return ordered;
}

// ---- The graph has a row for each step. A result holds a lane from its step down to its last reader.

// Returns how many lanes there are.
function assignLanes() {
  const busyUntil = [];
  for (const step of steps) {
    const free = busyUntil.findIndex((until) => until <= step.index);
    step.lane = free < 0 ? busyUntil.length : free;
    busyUntil[step.lane] = step.readers.at(-1) ?? step.index;
  }
  return busyUntil.length;
}

function drawEdges() {
  const lanes = assignLanes();
  const pitch = Math.min(14, 220 / lanes);
  const x = (step) => 16 + pitch * step.lane;
  const y = (step) => rowHeight * (step.index + 0.5);
  const svg = byId("edges");
  for (const to of steps) {
    for (const from of to.sources.map((index) => steps[index])) {
      const bend = `V${y(to) - rowHeight * 0.6} Q${x(from)} ${y(to)} ${x(to)} ${y(to)}`;
      const edge = svg.appendChild(drawing("path", { d: `M${x(from)} ${y(from)} ${bend}` }));
      from.edges.push(edge);
      to.edges.push(edge);
    }
  }
  for (const step of steps) svg.append(drawing("circle", { cx: x(step), cy: y(step), r: 4.5, fill: step.family.colour }));
  const width = 16 + pitch * lanes;
  svg.style = `width: ${width}px; height: ${rowHeight * steps.length}px`;
  byId("rows").style = `--gutter: ${width}px; --row: ${rowHeight}px`;
}

function drawRows() {
  const longest = steps.reduce((most, step) => Math.max(most, step.ms), 0);
  for (const step of steps) {
    const { colour } = step.family;
    const fill = `linear-gradient(90deg, ${colour} ${100 * floorShare(step)}%, ${colour}55 0)`;
    step.row = element(
      "div",
      { className: "row", onclick: () => choose(step) },
      element("span", { className: "quiet number" }, step.index),
      element("span", { title: step.kernel }, step.kernel),
      element("span", { title: step.node, className: "node" }, step.node),
      element("span", { className: "quiet" }, step.shape.join("×")),
      element("span", { className: "number" }, time(step.ms)),
      element("span", { className: "bar", style: `width: ${(100 * step.ms) / longest}%; background: ${fill}` }),
    );
    byId("rows").append(step.row);
  }
}

// ---- The timeline shows `span` milliseconds from `first` on.

const canvas = byId("timeline");
const view = { first: 0, span: report.ms };
const timeAt = (event) => view.first + (event.offsetX / canvas.clientWidth) * view.span;
const stepAt = (event) => steps.findLast((step) => step.start <= timeAt(event));

function drawTimeline() {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  const x = (ms) => ((ms - view.first) / view.span) * width;
  const style = getComputedStyle(canvas);
  const bottom = height - 22;
  for (const step of steps) {
    const left = Math.max(x(step.start), 0);
    const length = Math.min(x(step.start + step.ms), width) - left;
    if (length <= 0) continue;
    const painted = length > 3 ? length - 1 : length;
    pen.globalAlpha = step.missed ? 0.15 : 1;
    pen.fillStyle = `${step.family.colour}55`;
    pen.fillRect(left, 0, painted, bottom);
    pen.fillStyle = step.family.colour;
    pen.fillRect(left, bottom, painted, -bottom * floorShare(step));
    pen.fillStyle = style.color;
    const fits = (label) => pen.measureText(label).width < length - 8;
    if (length > 20) pen.fillText([step.node, step.kernel, step.index].find(fits) ?? "", left + 4, 14);
  }
  pen.globalAlpha = 1;
  pen.fillStyle = style.getPropertyValue("--chosen");
  if (chosen) pen.fillRect(x(chosen.start) - 2, bottom + 1, x(chosen.start + chosen.ms) - x(chosen.start) + 4, 5);
  pen.fillStyle = style.getPropertyValue("--quiet");
  const unit = 10 ** Math.floor(Math.log10(view.span / 3));
  const tick = view.span / unit > 12 ? 5 * unit : unit;
  for (let count = Math.ceil(view.first / tick); count * tick < view.first + view.span; ++count) {
    pen.fillRect(x(count * tick), bottom + 8, 1, 12);
    pen.fillText(`${Number((count * tick).toPrecision(8))} ms`, x(count * tick) + 4, height - 4);
  }
}

function look(first, span) {
  Object.assign(view, { first: Math.max(0, Math.min(first, report.ms - span)), span });
  drawTimeline();
}

function watchTimeline() {
  let dragged = 0;
  canvas.onwheel = (event) => {
    event.preventDefault();
    const span = Math.min(report.ms, Math.max(report.ms / 1e5, view.span * 1.003 ** event.deltaY));
    look(timeAt(event) - (event.offsetX / canvas.clientWidth) * span, span);
  };
  canvas.onpointerdown = () => (dragged = 0);
  canvas.onpointermove = (event) => {
    const step = stepAt(event);
    canvas.title = step ? `${step.node}\n${step.kernel}\n${time(step.ms)}, ${overFloor(step)} its floor` : "";
    if (!event.buttons) return;
    dragged += Math.abs(event.movementX);
    look(view.first - (event.movementX / canvas.clientWidth) * view.span, view.span);
  };
  canvas.onclick = (event) => dragged < 4 && choose(stepAt(event), "center");
  canvas.ondblclick = () => look(0, report.ms);
  new ResizeObserver(drawTimeline).observe(canvas);
}

// ---- The side panel.

function showDetails(step) {
  const buttons = (indices) =>
    indices.map((index) => element("button", { onclick: () => choose(steps[index], "center") }, index));
  const details = {
    nodes: [step.nodes.join("\n")],
    kernel: [`${step.kernel}, on ${step.device}`],
    result: [`[${step.shape}]`],
    time: [`${time(step.ms)}, ${share(step.ms)} of the run`],
    floor: [`${time(step.floor_ms)}; it takes ${overFloor(step)} that`],
    work: [`${step.multiplies.toLocaleString("en")} multiplies, ${size(step.bytes)}`],
    reads: buttons(step.sources),
    "read by": buttons(step.readers),
  };
  byId("heading").textContent = `Step ${step.index}`;
  byId("details").replaceChildren();
  for (const [term, parts] of Object.entries(details)) {
    if (parts.length) byId("details").append(element("dt", {}, term), element("dd", {}, ...parts));
  }
}

// `onclick` is called with the part whose row was clicked.
function drawTable(id, title, parts, describe, onclick) {
  const cells = (tag, texts) => texts.map((text) => element(tag, {}, text));
  byId(id).append(element("tr", {}, ...cells("th", [title, "time", "share", "× floor"])));
  for (const part of parts) {
    const swatch = element("span", { className: "swatch", style: `background: ${(part.family ?? part).colour}` });
    const name = element("td", { title: describe(part) }, swatch, describe(part));
    const numbers = cells("td", [time(part.ms), share(part.ms), overFloor(part)]);
    byId(id).append(element("tr", { className: "link", onclick: () => onclick(part) }, name, ...numbers));
  }
}

// ---- Choosing and finding.

// `block` is where its row is scrolled to.
function choose(step, block = "nearest") {
  if (!step) return;
  const mark = (on) => [chosen.row, ...chosen.edges].forEach((part) => part.classList.toggle("chosen", on));
  if (chosen) mark(false);
  chosen = step;
  mark(true);
  step.row.scrollIntoView({ block });
  showDetails(step);
  const isInView = step.start + step.ms > view.first && step.start < view.first + view.span;
  look(isInView ? view.first : step.start - view.span / 2, view.span);
}

function chooseNext(direction) {
  const matches = steps.filter((step) => !step.missed);
  const isBeyond = (step) => (step.index - chosen.index) * direction > 0;
  if (direction < 0) matches.reverse();
  choose(matches.find(isBeyond) ?? matches[0]);
}

function find(words) {
  byId("search").value = words;
  const has = (text) => text.toLowerCase().includes(words.toLowerCase());
  for (const step of steps) {
    step.missed = ![step.kernel, step.family.name, step.device, ...step.nodes].some(has);
    step.row.classList.toggle("missed", step.missed);
  }
  const matches = steps.filter((step) => !step.missed);
  const ms = matches.reduce((sum, step) => sum + step.ms, 0);
  byId("matches").textContent = words && `${matches.length} steps, ${time(ms)}, ${share(ms)}. ↑ and ↓ go through them.`;
  if (chosen?.missed) choose(matches[0], "center");
  drawTimeline();
}

function start() {
  const families = prepareSteps();
  document.title = byId("model").textContent = report.model;
  byId("summary").textContent = [
    `${steps.length} steps in ${time(report.ms)}, ${overFloor(report)} their floor of ${time(report.floor_ms)}`,
    `${report.device}, ${report.threads} thread${report.threads === 1 ? "" : "s"}`,
    `medians of ${report.runs} runs`,
    `arena ${size(report.arena_bytes)}`,
  ].join("  ·  ");
  drawEdges();
  drawRows();
  watchTimeline();
  const furthest = [...steps].sort((a, b) => b.ms - b.floor_ms - (a.ms - a.floor_ms)).slice(0, 8);
  drawTable("furthest", "step", furthest, (step) => `${step.index} ${step.node}`, (step) => choose(step, "center"));
  drawTable("kernels", "kernel", families, (family) => `${family.name} (${family.count})`, (family) => find(family.name));
  byId("search").oninput = (event) => find(event.target.value);
  document.onkeydown = (event) => {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    chooseNext(direction);
  };
  choose(steps[0]);
}

start();
