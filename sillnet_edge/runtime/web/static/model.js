// The classes, their history, and the crops that wait for review.
import { ask, button, change, element, make, reconcile, thumbnail, undo, write } from "./shared.js";

const MOST_ROWS = 200;
let model = { classes: [], history: [] };

function nameForm(label, verb, act, ...others) {
  const input = make("input", { placeholder: label, ariaLabel: label, required: true, autocomplete: "off", autocapitalize: "none" });
  input.setAttribute("list", "names");
  const onsubmit = (event) => {
    event.preventDefault();
    act(input.value);
  };
  return make("form", { className: "row", onsubmit }, input, make("button", {}, verb), ...others);
}

function classRow({ name, pictures }) {
  const isRejects = name === "_unknown";
  const title = make("span", {}, isRejects ? "Things to reject" : name, make("small"));
  const remove = button(isRejects ? "Delete them all" : "Delete the class", () => change("remove", { name }));
  const actions = isRejects ? remove : nameForm("A new name, or a class to merge into", "Rename", (to) => change("rename", { name, new: to }), remove);
  const summary = make("summary", {}, thumbnail(`picture/${pictures[0]}`, ""), title);
  return make("li", {}, make("details", {}, summary, make("div", { className: "row pictures" }), actions));
}

function pictureTile(picture) {
  const tile = button(thumbnail(`picture/${picture}`, "Delete this picture"), () => change("remove", { picture }));
  tile.className = "picture";
  tile.append(make("small", {}, "Delete"));
  return tile;
}

function listClasses() {
  const sought = element("filter").value.toLowerCase();
  const shown = model.classes.filter(({ name }) => name.toLowerCase().includes(sought));
  element("filter").placeholder = `Find among ${model.classes.filter((c) => c.name !== "_unknown").length} classes`;
  reconcile(element("class-list"), shown.slice(0, MOST_ROWS), (c) => c.pictures[0] + c.name, classRow, (row, { pictures }) => {
    const details = row.firstChild;
    row.querySelector("summary small").textContent = `${pictures.length} picture${pictures.length > 1 ? "s" : ""}`;
    details.ontoggle = () => reconcile(row.querySelector(".pictures"), details.open ? pictures : [], (id) => id, pictureTile);
    details.ontoggle();
  });
}
element("filter").oninput = listClasses;
element("undo-last").onclick = () => undo(model.id);

export async function loadModel() {
  model = await (await ask("model")).json();
  const names = model.classes.filter(({ name }) => name !== "_unknown");
  element("names").replaceChildren(...names.map(({ name }) => make("option", { value: name })));
  element("undo-last").disabled = !model.history.length;
  element("changes").replaceChildren(...model.history.map(({ action, time }) =>
    make("li", {}, action, make("small", {}, new Date(time * 1000).toLocaleString()))));
  listClasses();
}

function cropTile(crop) {
  const tile = button(thumbnail(`crop/${crop}`, "Include this picture"), () => (tile.ariaPressed = tile.ariaPressed !== "true"));
  return Object.assign(tile, { className: "picture", ariaPressed: "true" });
}

function groupRow({ reason, nearest }) {
  const tiles = make("div", { className: "row tiles" });
  const judge = (fields) => {
    const chosen = [...tiles.children].filter((tile) => tile.ariaPressed === "true");
    return change("review", { ...fields, crop: chosen.map((tile) => tile.dataset.key) });
  };
  const quick = make("div", { className: "row" },
    button(`It is ${nearest}`, () => judge({ name: nearest })),
    button("It is nothing", () => judge({ name: "_unknown" })),
    button("Dismiss", () => judge({})));
  return make("li", {}, tiles, make("small", {}, reason), quick, nameForm("Another class, old or new", "Teach", (name) => judge({ name })));
}

export async function loadReview() {
  const { groups } = await (await ask("review")).json();
  write("waiting", groups.length ? `(${groups.length})` : "");
  reconcile(element("groups"), groups, (group) => group.id, groupRow, (row, { crops }) =>
    reconcile(row.querySelector(".tiles"), crops, (id) => id, cropTile));
}
