// Downloads the decisions and the judgements, and loads such files.

function saveAs(name, type, text) {
  make("a", { href: URL.createObjectURL(new Blob([text], { type })), download: name }).click();
}

// A page cannot learn whether the browser saved a download, so the reviewer has to say so.
function download() {
  const rows = allRows().sort((a, b) => timeOf(a) - timeOf(b)),
    unsettled = disagreements().length;
  saveAs("overrides.csv", "text/csv", overridesText(rows));
  undoSteps.length = 0; // what a file may hold can only be replaced, or it would come back
  announceChange();
  const confirm = () => {
    markSaved(rows);
    announceChange();
    redraw();
    showNotice(
      unsettled
        ? `The file has both sides of ${counted(unsettled, "disagreement")}. Until they are settled, ${UNSETTLED}`
        : "Now annotate again, with --overrides and the newest file.",
    );
  };
  showNotice(
    "Did the browser save a new file? It is overrides.csv, or has a number if that name was taken.",
    make("button.small", { onclick: confirm }, "Yes, it is saved"),
  );
}

function downloadJudgements() {
  const content = { precision: precisionRows(), judgements: [...judgements.values()] };
  saveAs("judgements.json", "application/json", JSON.stringify(content, null, 1));
}

// One fault stops all the files.
async function loadFiles(files) {
  let rows = [],
    judged = [];
  for (const file of files) {
    try {
      const text = decodeUtf8(await file.arrayBuffer());
      if (/\.json$/i.test(file.name)) judged = judged.concat(parseJudgements(text));
      else rows = rows.concat(parseOverrides(text).map((row) => ({ ...row, file: file.name })));
    } catch (error) {
      return showError(`${file.name}: ${error.message} Nothing was loaded.`);
    }
  }
  const names = files.map((file) => file.name).join(", ");
  const items = new Set(sampled.map(({ item }) => item)),
    usable = judged.filter(({ item }) => items.has(item));
  usable.forEach(addJudgement);
  markSaved(rows);
  rows.sort((a, b) => isDownloaded(a) - isDownloaded(b)); // a download may replace the others
  const earlier = distinct([...opinions.values()].flat());
  const outdated = addRows(rows, `loading the decisions of ${names}`).length,
    unsettled = disagreements().length;
  const remaining = new Set(allRows().map((row) => rowKey(caseOf(row), row))),
    replaced = earlier.filter((row) => !remaining.has(rowKey(caseOf(row), row))).length;
  redraw();
  const amounts = [
    (rows.length || !judged.length) && counted(rows.length, "decision"),
    judged.length && counted(usable.length, "judgement"),
  ];
  showNotice(
    `Loaded ${amounts.filter(Boolean).join(" and ")} from ${names}.`,
    usable.length < judged.length &&
      ` Not of this sample: ${number(judged.length - usable.length)}.`,
    replaced && ` They were made in place of ${counted(replaced, "decision")} of this page.`,
    outdated && ` Already replaced by later decisions: ${number(outdated)}.`,
    unsettled && [" ", link("#decisions", `Settle ${counted(unsettled, "disagreement")}`), "."],
  );
}

byId("download").onclick = download;
byId("load").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  if (target.files.length) loadFiles([...target.files]);
  target.value = ""; // so that the same file can be chosen again
};
byId("reviewer").onchange = ({ target }) => setReviewer(squeeze(target.value));
changeListeners.push(() => (byId("reviewer").value = reviewer));

// Without this, a dropped file would replace the page.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  loadFiles([...event.dataTransfer.files]);
});

addEventListener("beforeunload", (event) => {
  if (countUnsaved() || (judgements.size && storageState !== "kept")) event.preventDefault();
});
