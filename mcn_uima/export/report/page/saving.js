// Downloads the decisions, and loads earlier files.

// A page cannot learn whether the browser saved a download, so the reviewer has to say so.
function download() {
  const rows = rowsToSave();
  const href = URL.createObjectURL(new Blob([overridesText(rows)], { type: "text/csv" }));
  make("a", { href, download: "overrides.csv" }).click();
  markExported(rows, { surelySaved: false });
  announceChange();
  const confirm = () => {
    markExported(rows, { surelySaved: true });
    announceChange();
    redraw();
    showNotice("Now annotate again, with --overrides and the newest file.");
  };
  showNotice(
    "Did the browser save a new file? It is overrides.csv, or has a number if that name was taken.",
    make("button.small", { onclick: confirm }, "Yes, it is saved"),
  );
}

// Several files load from the oldest to the newest, so the newest wins. One fault stops them all.
async function loadFiles(files) {
  const rows = new Map();
  files.sort((a, b) => a.lastModified - b.lastModified);
  for (const file of files) {
    try {
      for (const row of parseOverrides(await file.arrayBuffer())) rows.set(...row);
    } catch (error) {
      return showError(`${file.name}: ${error.message} Nothing was loaded.`);
    }
  }
  const replaced = [...decisions].filter(
    ([key, { id }]) => rows.has(key) && rows.get(key).id !== id,
  );
  const names = files.map((file) => file.name).join(", then ");
  // Undoing a load must not withdraw the file's decisions in the next download.
  const records = [...rows.keys()].map((key) => [key, exported.get(key)]);
  const forgetFiles = () => {
    for (const [key, record] of records) record ? exported.set(key, record) : exported.delete(key);
  };
  markExported(rows, { surelySaved: true });
  changeDecisions(asChanges(rows), `loading ${names}`, forgetFiles);
  redraw();
  const keepReplaced = () => {
    changeDecisions(replaced, "keeping the page's decisions");
    redraw();
    showNotice(`Restored ${counted(replaced.length, "decision")} of this page.`);
  };
  showNotice(
    `Loaded ${counted(rows.size, "decision")} from ${names}.`,
    replaced.length && [
      ` That replaced ${counted(replaced.length, "different decision")} of this page.`,
      make("button.small", { onclick: keepReplaced }, "Keep the page's instead"),
    ],
  );
}

byId("download").onclick = download;
byId("load").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  if (target.files.length) loadFiles([...target.files]);
  target.value = ""; // so that the same file can be chosen again
};

// Without this, a dropped file would replace the page.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  loadFiles([...event.dataTransfer.files]);
});

addEventListener("beforeunload", (event) => {
  if (countUnsaved()) event.preventDefault();
});
