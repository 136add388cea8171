// graph.js: the operators as a graph that flows downwards, and the figures of the chosen one.
//   (1) Operators that simply call one another form a stack, and stacks stand in a grid.
//   (2) An edge that skips a row runs between two columns, so none passes behind a stack.
import { byId, facts, h, show, svg } from "./dom.js";
import * as format from "./format.js";
import { markInScript } from "./sql.js";

const graph = byId("graph");
const edges = svg("svg", { "aria-hidden": true }), grid = h("div", { class: "stacks" });
graph.append(edges, grid);

let status = null, stacks = [];
let chosenId = null; // Until the user chooses, the one that the diagnosis is about.

const readersOf = (id) => status.operators.filter((o) => o.inputs.some(({ from }) => from === id));

function stackUp(operators) {
  const found = [], stackOf = [];
  for (const operator of operators) {
    const { id, inputs } = operator, [input] = inputs;
    if (inputs.length === 1 && input.exchange === "chained" && readersOf(input.from).length === 1) {
      stackOf[id] = stackOf[input.from];
    } else {
      const above = inputs.map(({ from, exchange }) => ({ stack: stackOf[from], exchange }));
      found.push((stackOf[id] = { index: found.length, operators: [], above, below: [] }));
    }
    stackOf[id].operators.push(operator);
  }
  return found;
}

// A stack stands just over its first reader. It takes over the columns of the inputs that it is the
// first to read, as far as those adjoin, or else gets a new one.
function place() {
  let columnCount = 0;
  for (const stack of stacks) {
    const inputs = stack.above.map((edge) => edge.stack);
    const free = inputs.filter(({ below }) => below.length === 0).sort((a, b) => a.left - b.left);
    stack.left = stack.right = free[0]?.left ?? columnCount++;
    for (const { left, right } of free) if (left <= stack.right + 1) stack.right = right;
    stack.row = Math.max(0, ...inputs.map(({ row }) => row + 1));
    inputs.forEach(({ below }) => below.push(stack));
  }
  for (const stack of [...stacks].reverse())
    if (stack.below.length > 0) stack.row = Math.min(...stack.below.map(({ row }) => row)) - 1;
}

// `shift` keeps apart the edges that enter one stack.
function edgePath(from, to, shift) {
  const a = grid.children[from.index], b = grid.children[to.index];
  const { rowGap, columnGap } = getComputedStyle(grid), gap = parseFloat(rowGap);
  const x1 = a.offsetLeft + a.offsetWidth / 2, y1 = a.offsetTop + a.offsetHeight;
  const x2 = b.offsetLeft + b.offsetWidth / 2 + shift * b.firstChild.offsetWidth;
  const y2 = b.offsetTop - gap, end = `V${b.firstChild.offsetTop}`;
  const bend = (xa, y, xb) => `C${xa} ${y + gap * 0.8} ${xb} ${y + gap * 0.2} ${xb} ${y + gap}`;
  if (to.row === from.row + 1) return `M${x1} ${y1}${bend(x1, y2, x2)}${end}`;
  const gutter = x1 + ((x2 < x1 ? -1 : 1) * (a.offsetWidth + parseFloat(columnGap))) / 2;
  return `M${x1} ${y1}${bend(x1, y1, gutter)}V${y2}${bend(gutter, y2, x2)}${end}`;
}

function drawEdges() {
  show(edges, stacks.flatMap((to) =>
    [...to.above].sort((a, b) => a.stack.left - b.stack.left).map(({ stack, exchange }, i, all) =>
      svg("path", { class: exchange, d: edgePath(stack, to, (i + 0.5) / all.length - 0.5) }))));
}

function chosen() {
  const blamed = status.diagnoses.find(({ subject }) => subject !== null)?.subject;
  return status.operators[chosenId ?? blamed ?? 0];
}

function node(operator) {
  const { id, label, busy, backpressured } = operator;
  const isChosen = operator === chosen(), isPressed = backpressured > Math.max(0.1, busy);
  const isBlamed = status.diagnoses.some((d) => d.subject === id && d.severity !== "info");
  const tone = isPressed ? "pressed" : busy >= 0.5 ? "busy" : "calm";
  const load = isPressed ? backpressured : busy;
  const rate = operator.is_sink ? operator.rows_in_per_s : operator.rows_out_per_s;
  return h("button",
    { type: "button", class: `node ${tone}`, value: id, title: `${label} #${id}`,
      "aria-pressed": isChosen, tabindex: isChosen ? 0 : -1, "--load": load },
    h("span", { class: "label" }, label),
    isBlamed && h("span", { class: "sign warning", role: "img", "aria-label": "has a diagnosis" }),
    h("span", { class: "rate" }, format.rate(rate)),
    h("span", { class: "load" }, format.percent(load),
      h("span", { class: "unseen" }, isPressed ? " backpressured" : " busy")));
}

const cell = ({ row, left, right, operators }) =>
  h("div", { class: "cell", "--area": `${row + 1} / ${left + 1} / auto / ${right + 2}` },
    h("div", { class: "stack" }, operators.map(node)));

function describe(o) {
  const ifAny = (number, words = format.exact) => number > 0 && words(number);
  const ifKnown = (ms) => ms !== null && format.time(ms);
  const flow = (rows, perSecond) => `${format.count(rows)} · ${format.rate(perSecond)}`;
  return [
    h("div", { class: "heading" }, h("h3", {}, o.label, h("span", { class: "quiet" }, ` #${o.id}`)),
      h("p", { class: "quiet" }, o.detail || o.kind)),
    facts([
      ["Rows in", !o.is_source && flow(o.rows_in, o.rows_in_per_s)],
      ["Rows out", !o.is_sink && flow(o.rows_out, o.rows_out_per_s)],
      ["Held", ifAny(o.rows_held)],
      ["Filtered out", ifAny(o.rows_filtered)],
      ["Late", ifAny(o.rows_late)],
      ["Bad", ifAny(o.rows_bad)],
      ["Empty records", ifAny(o.records_skipped)],
      ["Read as NULL", ifAny(o.values_nulled)],
      ["Unmatched retractions", ifAny(o.retractions_ignored)],
      ["Busy", format.percent(o.busy)],
      ["Backpressured", format.percent(o.backpressured)],
      ["Parallelism", format.exact(o.parallelism)],
      ["Input", [...new Set(o.inputs.map(({ exchange }) => exchange))].join(", ")],
      ["State", ifAny(o.state_bytes, format.bytes)],
      ["Watermark", ifKnown(o.watermark_ms)],
      ["Next window", ifKnown(o.next_window_end_ms)],
      ["Top key", o.hot_key && `${o.hot_key} (${format.percent(o.hot_key_share)})`],
    ]),
    ...o.faults.map((fault) =>
      h("p", { class: "fault" }, `${format.plural(fault.rows, "row")}: ${fault.example}`)),
  ];
}

function draw() {
  show(grid, stacks.map(cell));
  drawEdges();
  show(byId("operator"), chosen() ? describe(chosen()) : []);
}

export function chooseOperator(id) {
  chosenId = id;
  draw();
  markInScript(chosen().table);
  grid.querySelector(`[value="${id}"]`).focus();
}

// Up and down follow the edges. Left and right go through all operators in turn.
function followKeys(event) {
  const { id, inputs } = status.operators[event.target.value], last = status.operators.length - 1;
  const to = {
    ArrowUp: inputs[0]?.from ?? id,
    ArrowDown: readersOf(id)[0]?.id ?? id,
    ArrowLeft: Math.max(id - 1, 0),
    ArrowRight: Math.min(id + 1, last),
    Home: 0,
    End: last,
  }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  chooseOperator(to);
}

grid.onkeydown = followKeys;
grid.onclick = (event) => {
  const button = event.target.closest("button");
  if (button) chooseOperator(Number(button.value));
};
new ResizeObserver(drawEdges).observe(grid);

export function showGraph(latest) {
  status = latest;
  if (chosenId >= status.operators.length) chosenId = null;
  stacks = stackUp(status.operators);
  place();
  draw();
}
