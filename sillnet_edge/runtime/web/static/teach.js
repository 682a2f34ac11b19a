// What is in view, and saying what a box really is.
import { button, change, element, make, reconcile, say, undo } from "./shared.js";
import { select, view } from "./view.js";

let lesson = null; // the one that has been sent

export function offerTeaching(box) {
  select(box ?? null);
  lesson = null;
  element("teach").hidden = !box;
  element("name").value = "";
  if (box) element("name").focus();
}

async function teach(name) {
  if (lesson) return;
  const [x1, y1, x2, y2] = view.selection;
  const picture = new Blob([Uint8Array.from(atob(view.frame.picture), (c) => c.charCodeAt(0))]);
  const fields = { name, box: `${x1},${y1},${x2 - x1},${y2 - y1}`, camera: element("camera").value, picture };
  const selection = view.selection;
  const sent = (lesson = change("teach", fields, () => view.selection === selection && offerTeaching(null)));
  await sent;
  if (lesson === sent) lesson = null;
}

export async function cancel() {
  const sent = lesson;
  offerTeaching(null);
  const answer = await sent;
  if (answer?.id && !(await undo(answer.id)).error) say("Cancelled. Nothing was learnt.");
}

element("teach").onsubmit = (event) => {
  event.preventDefault();
  teach(element("name").value);
};
element("nothing").onclick = () => teach("_unknown");
element("cancel").onclick = cancel;

export function listObjects(objects) {
  const keyed = objects.map((o, place) => ({ ...o, key: String(o.track ?? `at ${place}`) }));
  reconcile(element("objects"), keyed, (o) => o.key, () => make("li", {}, button(make("span"))), (row, o) => {
    const distance = o.position ? ` at ${o.position[2].toFixed(2)} m` : "";
    const text = o.label ? `${o.label} ${o.score.toFixed(2)}${distance}` : `unknown${distance}: ${o.reason}`;
    // Its text node stays, since a tap is lost if what was pressed is replaced.
    const label = row.firstChild.firstChild;
    (label.firstChild ?? label.appendChild(new Text())).data = text;
    row.firstChild.onclick = () => offerTeaching(o.box);
  });
}
