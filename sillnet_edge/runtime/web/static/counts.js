// Lines, zones and the kit.
import { button, element, make, post, reconcile, say, write } from "./shared.js";
import { select, view } from "./view.js";

const kitText = (kit) => Object.entries(kit ?? {}).map((entry) => entry.join("=")).join(",");
const listed = (counts) => Object.entries(counts ?? {}).map(([name, n]) => `${n} ${name === "_unknown" ? "unknown" : name}`).join(", ") || "nothing";
let shownKit = null;

// One part at a time, so that a quick second change cannot undo the first.
async function setPart(part, value) {
  const { error } = await post("plan", { camera: element("camera").value, part, value });
  if (error) say(error, true);
}

const asOption = (kind, [x1, y1, x2, y2]) => (kind === "lines" ? [x1, y1, x2, y2] : [x1, y1, x2 - x1, y2 - y1]);
const setPlaces = (kind, entries) => setPart(kind, entries.map(([name, place]) => `${name}=${asOption(kind, place)}`));

export function addPlace(shape, place) {
  select(null);
  if (!place) return;
  const places = view.plan[`${shape}s`];
  let number = 1;
  while (`${shape}-${number}` in places) number++;
  setPlaces(`${shape}s`, [...Object.entries(places), [`${shape}-${number}`, place]]);
}

function placeRow([kind, name]) {
  const without = () => Object.entries(view.plan[kind]).filter(([other]) => other !== name);
  return make("li", { className: "row" }, make("span"), button("Delete", () => setPlaces(kind, without())));
}

export function listCounts() {
  const { plan, frame } = view;
  const places = ["lines", "zones"].flatMap((kind) => Object.keys(plan[kind]).map((name) => [kind, name]));
  reconcile(element("places"), places, String, placeRow, (row, [kind, name]) => {
    const ways = Object.entries(frame?.crossings?.[name] ?? {}).map(([way, counts]) => `${listed(counts)} going ${way}`);
    row.firstChild.textContent = `${name}: ${kind === "lines" ? ways.join("; ") || "nothing yet" : listed(frame?.counts?.[name])}`;
  });
  const cause = frame?.kit && frame[frame.kit] ? `: ${listed(frame[frame.kit])}` : "";
  write("verdict", plan.kit && frame?.kit ? `Kit ${frame.kit}${cause}` : "", frame?.kit !== "complete");
  write("options", plan.options || "(nothing is drawn)");
  if (shownKit !== kitText(plan.kit)) element("expect").value = shownKit = kitText(plan.kit);
}

element("kit").onsubmit = (event) => {
  event.preventDefault();
  setPart("kit", element("expect").value);
};
