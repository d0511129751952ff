// The form of a record, of tags or of a call: what has changed, the values in the source, and the filter.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const controls = (box) => all("[name]:not(button, [type=hidden])", box);
const isTicks = (box) => Boolean(box.querySelector(".ticks"));

function textOf(box) {
  return controls(box).filter((each) => each.checked || each.type !== "checkbox").map((each) => each.value).join("\n");
}

function holds(box, text) {
  const lines = (each) => each.split(/\r\n?|\n/);
  const plain = (each) => (isTicks(box) ? lines(each).sort() : lines(each)).join("\n");
  return plain(textOf(box)) === plain(text);
}

function write(box, text) {
  for (const each of controls(box)) {
    if (each.type === "checkbox") each.checked = text.split("\n").includes(each.value);
    else each.value = text;
  }
}

export function changes() {
  const changed = all(".box").filter((box) => !holds(box, box.dataset.start));
  return Object.fromEntries(changed.map((box) => [box.dataset.box, textOf(box)]));
}

export function fill(texts) {
  const changed = changes();
  for (const box of all(".box").filter(({ dataset }) => dataset.box in texts && !(dataset.box in changed))) {
    write(box, texts[box.dataset.box]);
  }
  showChanges();
}

function showChanges() {
  const changed = changes(), label = document.querySelector("[data-changed]");
  for (const box of all(".box")) box.classList.toggle("changed", box.dataset.box in changed);
  if (label) label.textContent = Object.keys(changed).length ? label.dataset.changed : label.dataset.unchanged;
}

// Lights the value that a box holds now, be it the draft's own or another's, and brings it into view.
function light(box) {
  const other = box && all("button[data-of]", box).find((each) => holds(box, each.dataset.text));
  const name = box && holds(box, box.dataset.start) ? box.dataset.box : other?.dataset.of;
  const marks = name ? all(`mark[data-of~="${name}"]`) : [], pane = document.querySelector(".quoted");
  for (const mark of all("mark.lit")) mark.classList.remove("lit");
  for (const mark of marks) mark.classList.add("lit");
  const inOrder = pane?.matches(".latest") ? marks.toReversed() : marks;
  const mark = inOrder.find((each) => !each.closest("details:not([open])")) ?? inOrder[0];
  if (!mark) return;
  for (let fold; (fold = mark.closest("details:not([open])")); ) fold.open = true;
  const [own, frame] = [mark, pane].map((each) => each.getBoundingClientRect());
  if (own.top < frame.top || own.bottom > frame.bottom) pane.scrollTop += own.top - frame.top - frame.height / 3;
}

function sift(sieve) {
  const plain = (text) => text.toLowerCase().replace(/[\s_-]+/g, " ");
  const words = plain(sieve.value).split(" ");
  for (const label of all(".ticks label", sieve.closest(".box"))) {
    label.hidden = !words.every((word) => plain(label.textContent).includes(word));
  }
}

// Enter goes to the next doubtful field and then to the button, so that it accepts nothing unseen.
export function enter(target) {
  const box = target.closest(".box"), boxes = all(".box");
  if (target.matches(".sieve") && target.value.trim()) {
    box.querySelector(".ticks label:not([hidden]) input")?.click();
    target.value = "";
    return sift(target);
  }
  const next = boxes.slice(boxes.indexOf(box) + 1).find((each) => each.matches(".doubtful, .invalid"));
  (next ? controls(next)[0] : document.querySelector("#send")).focus();
}

export function firstControl() {
  const box = document.querySelector(".box.doubtful") ?? document.querySelector(".box");
  return box && (box.querySelector(".sieve") ?? controls(box)[0]);
}

export function beginForm() {
  light(document.activeElement.closest(".box"));
}

document.addEventListener("focusin", ({ target }) => light(target.closest(".box")));
document.addEventListener("input", ({ target }) => {
  if (!target.closest(".box")) return;
  if (target.matches(".sieve")) return sift(target);
  showChanges();
  light(target.closest(".box"));
});
document.addEventListener("click", (event) => {
  const button = event.target.closest(".box [data-text]"), link = event.target.closest("[data-focuses]");
  const named = link?.dataset.focuses ?? event.target.closest("mark:is(.own, .doubt)")?.dataset.of.split(" ")[0];
  const box = button?.closest(".box") ?? (named && document.querySelector(`[data-box="${named}"]`));
  if (!box || !(button || link || getSelection().isCollapsed)) return;
  event.preventDefault();
  const [control] = controls(box);
  if (button) write(box, button.dataset.text);
  if (button) control.dispatchEvent(new Event("input", { bubbles: true }));
  if (!button || !matchMedia("(pointer: coarse)").matches) control.focus();
});
