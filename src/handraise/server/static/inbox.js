// The inbox works without this file. It adds keys, the searches, leases, and a copy of what is typed.

import { beginForm, changes, enter, fill, firstControl } from "./form.js";

const SETTLE_MS = 250; // a key that bounces must not answer the next ticket unseen
const SEARCH_MS = 150;
const IDLE_MS = 5 * 60_000;
const PATIENCE_MS = 30_000;
const KEPT_MS = 7 * 86_400_000;
const FIELDS = ["text", "hint", "note"];

const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];
let busy = false, edited = false, shownAt = -Infinity, activeAt = Date.now(), timer;

// What is typed stays in the browser until the server says that it is stored.

const storage = {
  get(name) { try { return JSON.parse(localStorage.getItem(name)); } catch { return null; } },
  set(name, value) {
    try { value === null ? localStorage.removeItem(name) : localStorage.setItem(name, JSON.stringify(value)); } catch {}
  },
  names() { try { return Object.keys(localStorage); } catch { return []; } },
};
const slot = (ticket, field) => `typed/${$("#desk").dataset.reviewer}/${ticket}/${field}`;

function keep(field) {
  const text = field.value;
  storage.set(slot($("#ticket").dataset.id, field.id), text ? { text, at: Date.now() } : null);
}

// Changes to arguments are kept with the names of their tools, since they mean nothing for others.
const tools = () => $$(".proposed legend").map((legend) => legend.textContent).join();

function keepForm() {
  const texts = changes(), kept = { texts, tools: tools(), at: Date.now() };
  storage.set(slot($("#ticket").dataset.id, "form"), Object.keys(texts).length ? kept : null);
}

function restore() {
  const done = $("[data-done]")?.dataset;
  for (const field of done?.stored.split(" ") ?? []) storage.set(slot(done.done, field), null);
  if ($(".box")) {
    const kept = storage.get(slot($("#ticket").dataset.id, "form"));
    fill(kept?.tools === tools() ? kept.texts : {});
  }
  for (const field of FIELDS.map((id) => $(`#ticket #${id}`)).filter(Boolean)) {
    field.value ||= storage.get(slot($("#ticket").dataset.id, field.id))?.text ?? "";
    if (field.value) field.closest("details")?.setAttribute("open", "");
    keep(field);
  }
}

// Sending a form, and showing the page that comes back.

function trouble(words) {
  $("#trouble").hidden = !words;
  $("#trouble").textContent = words;
}

async function load(url, options) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
  const text = await response.text();
  const page = new DOMParser().parseFromString(text, "text/html");
  if (response.headers.get("content-type")?.includes("text/html") && page.querySelector("#desk")) return { page };
  if (response.status === 401) return { problem: "You are signed out. Reload the page to sign in." };
  const detail = response.headers.get("content-type")?.includes("json") && JSON.parse(text).detail;
  return { problem: `That did not go through: ${detail || `the server answered ${response.status}`}.` };
}

async function send(form, button) {
  if (busy || performance.now() - shownAt < SETTLE_MS) return;
  const body = new URLSearchParams(new FormData(form, button));
  const fields = $$("#text, #hint, #note, .box :is(input, textarea)");
  const setBusy = (is) => {
    busy = is;
    $("#desk").ariaBusy = is;
    for (const field of fields) field.readOnly = is;
  };
  setBusy(true);
  const { page, problem } = await load(form.action, { method: "POST", body }).catch(() => ({
    problem: "The server cannot be reached. Try again: sending twice does no harm.",
  }));
  setBusy(false);
  if ($("#new-label")) $("#new-label input").checked = false;
  trouble(problem ? `${problem} What you typed is kept.` : "");
  if (page && /^discard:(edit|call)/.test(button?.value)) storage.set(slot(form.dataset.id, "form"), null);
  if (page) show(page);
}

function show(page) {
  const desk = page.querySelector("#desk"), moved = desk.dataset.url !== $("#desk").dataset.url;
  $("#desk").replaceWith(desk);
  $(".top nav").replaceWith(page.querySelector(".top nav"));
  document.title = page.title;
  if (moved) {
    history.pushState(null, "", desk.dataset.url);
    scrollTo(0, 0);
  }
  $("#spoken").textContent = $(".toast p")?.textContent ?? "";
  begin();
  ($("[aria-invalid][autofocus]") ?? $("#error, #unsent, #none-free") ?? wantedField() ?? $("h1")).focus({ preventScroll: moved });
  $("[data-here]")?.focus();
  if ($("#ticket") && !$("#error, #unsent, [data-focus]")) $(".toast")?.scrollIntoView({ block: "nearest" });
  if (moved) shownAt = performance.now(); // last, since laying the page out takes a while on a slow machine
}

// With no draft to accept, typing is all there is to do. On a phone that would cover the question.
function wantedField() {
  const box = $(".box [autofocus]"), field = box ?? $("#text"), wish = box ? "keyboard" : $("#ticket")?.dataset.focus;
  if (wish === undefined || (wish === "keyboard" && matchMedia("(pointer: coarse)").matches)) return box?.blur();
  if (field.matches("textarea, [type=text]")) field.setSelectionRange(field.value.length, field.value.length);
  return field;
}

// The lease lasts while someone is at the page.

function lease(method) {
  const headers = { "X-CSRF-Token": $("meta[name=csrf]")?.content ?? "" };
  return fetch(`/api/tickets/${$("#ticket").dataset.id}/lease`, { method, headers, keepalive: true }).catch(() => null);
}

async function renew(delay) {
  const form = $("#ticket");
  timer = setTimeout(async () => {
    const response = !busy && Date.now() - activeAt < IDLE_MS ? await lease("POST") : null;
    if (!form.isConnected) return;
    if (response?.ok || response?.status === 409) $("#taken").hidden = response.ok;
    renew((form.dataset.lease * 1000) / 3);
  }, delay);
}

// A list, or a ticket that is with the team, is shown anew once it has changed, but never under someone's typing.

function refresh() {
  const desk = $("#desk"), { refresh: seconds, version } = $("[data-refresh]").dataset;
  timer = setTimeout(async () => {
    const { page } = document.hidden ? {} : await load(desk.dataset.url).catch(() => ({}));
    if (!desk.isConnected) return;
    const isNew = page && page.querySelector("[data-version]")?.dataset.version !== version;
    if (isNew && edited) $("#changed")?.removeAttribute("hidden");
    if (!isNew || edited || busy) return refresh();
    const focused = document.activeElement.id, top = scrollY;
    page.querySelector("#desk").append(...$$(".toast"));
    show(page);
    document.getElementById(focused)?.focus();
    scrollTo(0, top);
    shownAt = performance.now(); // a key that was meant for the old drafts must not accept a new one
  }, seconds * 1000);
}

// The label search.

const plain = (text) => text.toLowerCase().replace(/[\s_-]+/g, " ").trim();
const options = () => $$("#labels li:not([hidden])");
const highlighted = () => $("#labels [aria-selected=true]");

function highlight(option) {
  highlighted()?.removeAttribute("aria-selected");
  option?.setAttribute("aria-selected", "true");
  $("#text").setAttribute("aria-activedescendant", option?.id ?? "");
  if (option) $("#labels").scrollTop = option.offsetTop - $("#labels").clientHeight / 2;
}

function filter() {
  const typed = $("#text").value.trim(), query = plain(typed), labels = $$("#labels [data-label]");
  const name = (option) => plain(option.dataset.label);
  for (const option of labels) option.hidden = !query.split(" ").every((word) => name(option).includes(word));
  const found = labels.filter((option) => !option.hidden), same = found.filter((option) => name(option) === query);
  const exact = same.find((option) => option.dataset.label === typed) ?? same[0];
  $("#label-new").hidden = !query || Boolean(exact);
  $("#label-new").textContent = `Add “${typed}” as a new label`;
  highlight(query ? (exact ?? found.find((option) => name(option).startsWith(query)) ?? found[0]) : null);
}

function pick(option) {
  if (busy || performance.now() - shownAt < SETTLE_MS) return;
  $("#new-label input").checked = option.id === "label-new";
  $("#text").value = option.dataset.label ?? $("#text").value;
  keep($("#text"));
  filter();
  highlight(option); // should the save fail, Send picks it again
  send($("#ticket"), $("#send"));
}

function searchKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key], all = options();
  if (!step) return;
  event.preventDefault();
  highlight(highlighted() ? all[(all.indexOf(highlighted()) + step + all.length) % all.length] : all.at(Math.min(step, 0)));
}

// The approved answers. Enter in their search only goes to the first, so that none is sent unseen.

let searches = 0, searching, searchTimer;

async function searchApproved() {
  clearTimeout(searchTimer);
  searchTimer = null;
  const form = $("#ticket"), own = ++searches, query = new URLSearchParams({ search: $("#search").value });
  const text = await fetch(`/inbox/${form.dataset.id}/approved?${query}`, { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => (response.ok ? response.text() : ""))
    .catch(() => "");
  if (own !== searches || !form.isConnected) return;
  const list = new DOMParser().parseFromString(text, "text/html").querySelector("#suggestions");
  trouble(list ? "" : "The search did not go through.");
  if (!list) return;
  $("#suggestions").replaceWith(list);
  shownAt = performance.now(); // a click that was meant for the old list must not pick from this one
}

async function approvedKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key], inSearch = event.target.id === "search";
  if (event.key === "Escape") {
    event.preventDefault();
    $("h1").focus({ preventScroll: true });
  } else if (inSearch && (step === 1 || event.key === "Enter")) {
    event.preventDefault();
    await (searchTimer ? (searching = searchApproved()) : searching);
    if (document.activeElement === event.target) $("#suggestions button")?.focus();
  } else if (step && !inSearch) {
    event.preventDefault();
    const stops = [$("#search"), ...$$("#suggestions button")];
    stops[stops.indexOf(event.target) + step]?.focus();
  }
}

// Keys. Each presses or focuses the element that names it.

function press(event) {
  const field = event.target.closest?.("textarea, select, input[type=text], .sieve, .lookup input");
  if (event.isComposing || $("#keys").open) return;
  if (event.key === "Enter" && field?.closest(".passing") && (event.ctrlKey || event.metaKey || field.id === "to")) {
    event.preventDefault(); // it must not send an answer
    return event.ctrlKey || event.metaKey ? event.repeat || $("#send-pass").click() : $("#note").focus();
  }
  if (event.repeat && event.key === "Enter" && field?.type !== "textarea") return event.preventDefault();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && $(".form #send") && !event.target.matches("#text, #hint")) {
    event.preventDefault();
    return event.repeat || $("#send").click();
  }
  if (event.key === "Enter" && event.target.matches?.(".box :is(input, select)")) {
    event.preventDefault();
    return enter(event.target);
  }
  if (event.target.matches?.("#search, #suggestions button")) approvedKey(event);
  if (event.target.id === "search") return;
  if (field) {
    if (event.key === "Escape") $("h1").focus({ preventScroll: true });
    else if (event.key === "z" && (event.ctrlKey || event.metaKey) && (!field.value || field.closest(".box")) && !edited) $(".toast button")?.click();
    else if (field.role === "combobox" && event.key === "/" && !field.value) event.preventDefault(); // it has the focus already
    else if (field.role === "combobox") searchKey(event);
    else if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && $("#ticket")) {
      event.preventDefault();
      if (field.id === "text" && $("#only-words")) return ($("#only-words").hidden = false); // "yes" must not reject a call
      const reuse = event.shiftKey && $("#send-reuse");
      if (!event.repeat) (field.id === "hint" ? $("#send-hint") : reuse || $("#send-text") || $("#send")).click();
    }
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || !$("#keys-on").checked) return;
  const key = event.key === "/" ? "w" : event.shiftKey ? event.key : event.key.toLowerCase();
  if (key === "?") return $("#keys").showModal();
  if (key === "j" || key === "k") {
    const rows = $$(".queue a");
    return rows[Math.max(0, rows.indexOf(document.activeElement) + (key === "j" ? 1 : -1))]?.focus();
  }
  const target = $$("[data-key]").find((element) => element.dataset.key === key) ?? (["e", "w"].includes(key) && firstControl());
  if (!target || event.repeat) return;
  event.preventDefault();
  target.closest("details")?.setAttribute("open", "");
  if (target.type === "radio") $(`[name=${target.name}]:not(:checked)`).click();
  else if (target.matches("textarea, select, input:not([type=checkbox]), .box *")) target.focus();
  else target.click();
}

function begin() {
  clearTimeout(timer);
  clearTimeout(searchTimer);
  searchTimer = null;
  edited = false;
  restore();
  beginForm();
  if ($("#labels")) filter();
  $("#show-source")?.setAttribute("aria-pressed", document.body.classList.contains("as-written"));
  // Soon, since after a reload the old page's release may arrive later than the new page's lease.
  if ($("[data-lease]")) renew(Math.min(3000, ($("#ticket").dataset.lease * 1000) / 3));
  if ($("[data-refresh]")) refresh();
}

function useKeys(on) {
  $("#keys-on").checked = on;
  document.body.classList.toggle("no-keys", !on);
  storage.set("keys", on);
}

document.addEventListener("keydown", press);
document.addEventListener("submit", (event) => {
  if (!event.target.matches("#desk [method=post]")) return;
  event.preventDefault();
  if (!($("#labels") && event.submitter?.value === "answer")) send(event.target, event.submitter);
  else if (highlighted()) pick(highlighted());
  else highlight($("#label-new:not([hidden])")); // a new label takes a second Enter
});
document.addEventListener("input", ({ target }) => {
  edited = true;
  if (FIELDS.includes(target.id)) keep(target);
  if (target.closest(".box")) keepForm();
  if (target.role === "combobox") filter();
  if (target.id === "search") {
    clearTimeout(searchTimer);
    searchTimer = setTimeout(() => (searching = searchApproved()), SEARCH_MS);
  }
  if (target.id === "keys-on") useKeys(target.checked);
});
document.addEventListener("click", ({ target }) => {
  if (target.matches("#labels li")) pick(target);
  if (target.closest("#show-keys")) $("#keys").showModal();
  if (target.id === "show-source") target.ariaPressed = document.body.classList.toggle("as-written");
});
for (const sign of ["keydown", "pointerdown", "scroll"]) addEventListener(sign, () => (activeAt = Date.now()), { passive: true });
addEventListener("popstate", () => location.pathname + location.search !== $("#desk").dataset.url && location.reload());
addEventListener("pagehide", () => $("[data-lease]") && lease("DELETE"));

for (const name of storage.names().filter((name) => name.startsWith("typed/"))) {
  if (Date.now() - storage.get(name)?.at > KEPT_MS) storage.set(name, null);
}
document.body.classList.add("scripted");
history.replaceState(null, "", $("#desk").dataset.url + location.hash);
useKeys(storage.get("keys") ?? true);
begin();
wantedField()?.focus({ preventScroll: true });
