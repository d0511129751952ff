// The pages work without this. It keeps #live fresh, and guards forms against slips.

async function refresh(shown) {
  const live = document.getElementById("live");
  if (!live?.dataset.refresh) return;
  await new Promise((done) => setTimeout(done, 1000 * live.dataset.refresh));
  try {
    const response = document.hidden ? null : await fetch(location.href);
    if (document.querySelector("[aria-busy]")) return refresh(shown); // a reload would cancel the form's answer
    if (response?.status === 401 || response?.status === 404) return location.reload();
    if (response?.ok) {
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
      if (fresh.outerHTML !== shown) {
        shown = fresh.outerHTML;
        live.dataset.refresh = fresh.dataset.refresh ?? "";
        live.replaceChildren(...fresh.childNodes);
      }
    }
  } catch {
    // The service may be restarting.
  }
  refresh(shown);
}
refresh(document.getElementById("live")?.outerHTML);

// A search that has found nothing so far goes on by itself.
const older = document.querySelector("a[data-follow]");
if (older) location.replace(older.href);

addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  if (form.querySelector("[aria-busy]") || (form.dataset.confirm && !confirm(form.dataset.confirm))) {
    return event.preventDefault();
  }
  if (!button || form.method !== "post") return;
  const label = button.textContent;
  button.setAttribute("aria-busy", "true");
  button.textContent = button.dataset.busy ?? label;
  const restore = () => {
    button.removeAttribute("aria-busy");
    button.textContent = label;
  };
  addEventListener("pagehide", restore, { once: true });
});

// A page cannot come with a file chosen, so a refusal is put into the form that has it.
addEventListener("submit", async (event) => {
  const form = event.target;
  if (event.defaultPrevented || !form.matches("[data-keeps-file]")) return;
  event.preventDefault();
  const response = await fetch(form.action, { method: "POST", body: new FormData(form) }).catch(() => null);
  if (response?.ok) return location.assign(response.url);
  const page = new DOMParser().parseFromString((await response?.text()) ?? "", "text/html");
  const refused = page.querySelector("[data-keeps-file]");
  if (!refused) return form.submit(); // any other failure has a page of its own
  refused.querySelector("[type=file]").replaceWith(form.querySelector("[type=file]"));
  form.replaceChildren(...refused.childNodes);
  form.querySelector("textarea")?.focus();
});

// What is typed in #draft outlasts the page's other forms and links, such as the one that adds a catalogue.
const drafted = [...document.querySelectorAll("#draft textarea")];
const draft = JSON.parse(sessionStorage.getItem("draft")) ?? {};
sessionStorage.removeItem("draft");
for (const field of drafted) field.value ||= draft[field.name] ?? "";
for (const keeper of document.querySelectorAll("[data-keeps-draft]")) {
  keeper.addEventListener(keeper.matches("form") ? "submit" : "click", () => {
    sessionStorage.setItem("draft", JSON.stringify(Object.fromEntries(drafted.map((f) => [f.name, f.value]))));
  });
}

addEventListener("change", ({ target: input }) => {
  if (!input.dataset?.most) return;
  input.setCustomValidity(input.files[0]?.size > input.dataset.most ? "This file is too large." : "");
  input.reportValidity();
});

addEventListener("keydown", (event) => {
  const form = event.target.form;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && form?.querySelectorAll("button").length === 1) {
    form.requestSubmit(form.querySelector("button"));
  }
});
