// Talking to the server and to the user. Users' text only ever becomes text nodes.
export const element = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const button = (text, onclick) => make("button", { type: "button", onclick }, text);

export function write(id, text, trouble = false) {
  if (element(id).textContent !== text) element(id).textContent = text;
  element(id).classList.toggle("trouble", trouble);
}

export function say(text, trouble = false, offer = null) {
  element("notice").hidden = false;
  write("message", text, trouble);
  element("offer").hidden = !offer;
  if (offer) Object.assign(element("offer"), { textContent: offer.text, onclick: offer.action });
}
element("dismiss").onclick = () => (element("notice").hidden = true);

export const ask = (path, options = {}) =>
  fetch(path, { ...options, headers: { "X-Token": location.hash.slice(1) || "none" } });

export async function post(path, fields) {
  const body = new FormData();
  for (const [key, value] of Object.entries(fields)) for (const one of [value].flat()) body.append(key, one);
  try {
    return await (await ask(path, { method: "POST", body })).json();
  } catch {
    return { error: "That did not get through. Look at the history before you try again." };
  }
}

export const undo = (id) => change("undo", { id });

// Changes the model, says how it went, and offers the way back. Returns the server's answer.
export async function change(path, fields, whenDone = () => {}) {
  say("Working…");
  const answer = await post(path, fields);
  if (answer.can_force) {
    const action = () => change(path, { ...fields, force: "yes" }, whenDone);
    say(`Nothing was learnt: ${answer.error}.`, true, { text: "Teach anyway", action });
  } else if (answer.error) {
    say(answer.error, true);
  } else {
    say(answer.message, answer.trouble, answer.id && { text: "Undo", action: () => undo(answer.id) });
    whenDone();
    dispatchEvent(new Event("changed"));
  }
  return answer;
}

// An img cannot send the token, so each is fetched when it scrolls into view.
const watcher = new IntersectionObserver(async (entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    watcher.unobserve(target);
    const response = await ask(target.dataset.path).catch(() => null);
    if (!response?.ok) continue;
    target.onload = () => URL.revokeObjectURL(target.src);
    target.src = URL.createObjectURL(await response.blob());
  }
});

export function thumbnail(path, alt) {
  const image = make("img", { alt });
  image.dataset.path = path;
  watcher.observe(image);
  return image;
}

// Keeps the rows that are still there, so that focus, taps and half-typed names survive.
export function reconcile(list, items, keyOf, build, update = () => {}) {
  const wanted = new Map(items.map((item) => [keyOf(item), item]));
  const rows = new Map([...list.children].map((row) => [row.dataset.key, row]));
  for (const [key, row] of rows) if (!wanted.has(key)) row.remove();
  for (const [key, item] of wanted) {
    const row = rows.get(key) ?? list.appendChild(build(item));
    row.dataset.key = key;
    update(row, item);
  }
}
