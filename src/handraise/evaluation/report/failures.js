// Filters the failures, and shows them a page at a time. Without scripts, all are listed.
const PAGE = 12;
const section = document.getElementById("failures");
const [form, search, cause, more] = ["form", "input", "select", "button"].map((tag) => section.querySelector(tag));
const cases = [...section.querySelectorAll(".case")];
let shown = PAGE;

function update() {
  const words = search.value.toLowerCase();
  let found = 0;
  for (const each of cases) {
    const fits = ["", each.dataset.cause].includes(cause.value) && each.textContent.toLowerCase().includes(words);
    each.hidden = !fits || ++found > shown;
  }
  more.hidden = found > 0 && found <= shown;
  more.disabled = !found;
  more.textContent = found ? `Show more (${found - shown} left)` : "Nothing matches";
}

if (form) {
  form.hidden = false;
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = () => ((shown = PAGE), update());
  more.onclick = () => ((shown += 4 * PAGE), update());
  update();
}
