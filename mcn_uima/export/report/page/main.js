// The sections, the keys that work everywhere, and the warning before decisions are lost.

const main = document.querySelector("main"), nav = document.querySelector("nav");

function tab(title, count, section) {
  const onclick = () => {
    for (const other of nav.children) other.ariaCurrent = other === button ? "page" : null;
    fill(main, section());
    main.querySelector("[tabindex='0']")?.focus();
  };
  const button = make("button", { onclick }, title, count && make("span.count", {}, count));
  return button;
}

fill(nav,
  tab("Overview", null, overviewSection),
  Object.entries(data.lists).map(([name, list]) =>
    tab(list.title, number(list.texts), () => listSection(name))),
  tab("Notes", number(data.notes.length), notesSection),
).firstChild.click();

fill(document.getElementById("run"),
  `${counted(sum(Object.values(data.overview.outcomes)), "mention")} in `,
  `${counted(data.overview.documents, "document")} · model ${data.overview.models.join(", ")}`);
document.getElementById("download").onclick = download;
showSaved();

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, select");
  if (typing && event.key === "Escape") main.querySelector("[tabindex='0']")?.focus();
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = [...main.querySelectorAll("[aria-keyshortcuts]")]
    .find((element) => element.ariaKeyShortcuts === event.key.toLowerCase());
  if (!target) return;
  event.preventDefault();
  if (target.matches("input")) target.focus();
  else target.click();
});

addEventListener("beforeunload", (event) => {
  if (unsaved()) event.preventDefault();
});
