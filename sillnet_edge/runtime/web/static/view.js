// The picture, what is drawn on it, and boxes made by finger, mouse or keyboard.
import { element } from "./shared.js";

const canvas = element("view");
const pen = canvas.getContext("2d");
const SMALLEST = 12;
export const view = {
  picture: null,
  frame: null,
  plan: null,
  selection: null, // while there is one, the picture is frozen
  shape: () => "box",
  onSelect: () => {},
};
let isDragging = false;

function stroke(points, colour, text) {
  const size = (14 * canvas.width) / Math.max(canvas.clientWidth, 1);
  pen.lineWidth = size / 7;
  pen.strokeStyle = pen.fillStyle = colour;
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.closePath();
  pen.stroke();
  if (!text) return;
  pen.font = `${size}px system-ui, sans-serif`;
  const width = pen.measureText(text).width + size / 2;
  const left = Math.max(0, Math.min(...points.map(([x]) => x), canvas.width - width));
  const top = Math.max(0, Math.min(...points.map(([, y]) => y)) - 1.4 * size);
  pen.fillRect(left, top, width, 1.4 * size);
  pen.fillStyle = "black";
  pen.fillText(text, left + size / 4, top + 1.05 * size);
}

const asBox = ([x1, y1, x2, y2]) => [[x1, y1], [x2, y1], [x2, y2], [x1, y2]];
const asLine = ([x1, y1, x2, y2]) => [[x1, y1], [x2, y2]];

export function draw() {
  if (!view.picture) return;
  [canvas.width, canvas.height] = [view.picture.width, view.picture.height];
  canvas.style.setProperty("--aspect", canvas.width / canvas.height);
  pen.drawImage(view.picture, 0, 0);
  for (const [name, line] of Object.entries(view.plan.lines)) stroke(asLine(line), "#ffd24d", name);
  for (const [name, box] of Object.entries(view.plan.zones)) stroke(asBox(box), "#ffd24d", name);
  for (const o of view.frame.objects) stroke(o.corners ?? asBox(o.box), o.label ? "#19d36b" : "#b9bec7", o.label ?? "?");
  if (view.selection) stroke((view.shape() === "line" ? asLine : asBox)(view.selection), "#4da3ff");
}

export function select(selection) {
  view.selection = selection;
  draw();
}

const within = (value, most) => Math.round(Math.min(most, Math.max(0, value)));

function point({ clientX, clientY }) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  return [
    within(((clientX - left) / width) * canvas.width, canvas.width),
    within(((clientY - top) / height) * canvas.height, canvas.height),
  ];
}

function finish() {
  const [x1, y1, x2, y2] = view.selection;
  const [across, down] = [Math.abs(x2 - x1), Math.abs(y2 - y1)];
  if (view.shape() === "line") return view.onSelect(Math.hypot(across, down) < SMALLEST ? null : view.selection);
  if (Math.min(across, down) >= SMALLEST) {
    return view.onSelect([Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)]);
  }
  const area = ([a, b, c, d]) => (c - a) * (d - b);
  const tapped = view.frame.objects.map((o) => o.box).filter(([a, b, c, d]) => a <= x2 && x2 <= c && b <= y2 && y2 <= d);
  view.onSelect(view.shape() === "box" ? tapped.sort((a, b) => area(a) - area(b))[0] : null);
}

canvas.onpointerdown = (event) => {
  if (!view.picture || !event.isPrimary) return;
  canvas.setPointerCapture(event.pointerId);
  isDragging = true;
  select([...point(event), ...point(event)]);
};
canvas.onpointermove = (event) => {
  if (isDragging && event.isPrimary) select([...view.selection.slice(0, 2), ...point(event)]);
};
canvas.onpointerup = canvas.onpointercancel = (event) => {
  if (!isDragging || !event.isPrimary) return;
  isDragging = false;
  if (event.type === "pointerup") finish();
  else view.onSelect(null);
};
// Or the click that follows a tap would take the focus back from the name box.
canvas.onmousedown = (event) => event.preventDefault();

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
canvas.onkeydown = (event) => {
  const { width, height } = canvas;
  if (!view.picture) return;
  if (event.key === "Enter" && view.selection) finish();
  else if (event.key === "Enter") select([0.4 * width, 0.4 * height, 0.6 * width, 0.6 * height].map(Math.round));
  else if (ARROWS[event.key] && view.selection) {
    const moved = (value, place) => value + (event.shiftKey && place < 2 ? 0 : (ARROWS[event.key][place % 2] * width) / 64);
    select(view.selection.map((value, place) => within(moved(value, place), place % 2 ? height : width)));
  } else return;
  event.preventDefault();
};
