// Keeps the decisions and judgements in the browser's storage, so that they survive a reload.
//
// They hold patient text, so they are encrypted. The key is in this HTML file and never in the
// storage, which therefore tells nothing to someone who lacks the page.

const NONCE_BYTES = 12;

const toBase64 = (bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));

async function openStorage() {
  const digest = (purpose) =>
    crypto.subtle.digest("SHA-256", new TextEncoder().encode(purpose + data.secret));
  const key = await crypto.subtle.importKey("raw", await digest("key"), "AES-GCM", false, [
    "encrypt",
    "decrypt",
  ]);
  const name = `mcn-uima-review-${toBase64(new Uint8Array(await digest("name")))}`;
  return {
    name,
    async write(value) {
      const iv = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
      const packed = await pipe(
        JSON.stringify(value),
        new CompressionStream("deflate"),
      ).arrayBuffer();
      const encrypted = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, key, packed);
      localStorage.setItem(name, toBase64(iv) + toBase64(new Uint8Array(encrypted)));
    },
    async read() {
      const stored = localStorage.getItem(name);
      if (!stored) return null;
      const bytes = fromBase64(stored),
        iv = bytes.slice(0, NONCE_BYTES);
      const packed = await crypto.subtle.decrypt(
        { name: "AES-GCM", iv },
        key,
        bytes.slice(NONCE_BYTES),
      );
      return JSON.parse(await inflate(packed));
    },
  };
}

let storage,
  storageTask = Promise.resolve();
// "kept", "writing", or "failed" if the browser forbids storage or has no room.
let storageState = "kept";

// Runs the tasks one after another, so that an older state never replaces a newer one.
function useStorage(task) {
  const finish = (state) => {
    if (storageTask === thisTask) storageState = state;
    showProgress();
  };
  const thisTask = storageTask
    .then(async () => task((storage ??= await openStorage())))
    .then(
      () => finish("kept"),
      () => finish("failed"),
    );
  storageState = "writing";
  return (storageTask = thisTask);
}

// Earlier releases stored one decision for each case, and the last id that a file had for it.
function fromEarlierRelease({ decisions, exported }) {
  const current = new Map(decisions);
  const withdrawal = ({ decision }) => ({ ...decision, id: UNDECIDED, "concept name": "" });
  const rows = new Map([
    ...current,
    ...exported
      .filter(([key]) => !current.has(key))
      .map(([key, record]) => [key, withdrawal(record)]),
  ]);
  const savedIds = new Map(exported.map(([key, { savedId }]) => [key, savedId]));
  const upgrade = ([key, row]) => {
    const earlier = [savedIds.get(key), ...(rowsByCase.get(key) ?? []).map(({ id }) => id)];
    const replaced = distinct(earlier.filter((id) => id && id !== row.id));
    return { ...row, replaces: replaced.map((id) => stampOf({ id })).join("|") };
  };
  const saved = [...savedIds].map(([key, id]) => rowKey(key, { id }));
  return { rows: [...rows].map(upgrade), saved, judgements: [], reviewer, judge };
}

function restoreWork() {
  return useStorage(async () => {
    let stored = await storage.read();
    if (!stored) return;
    resetDecisions();
    if (stored.exported) stored = fromEarlierRelease(stored);
    judge = stored.judge;
    reviewer ||= stored.reviewer; // another tab may be another reviewer's
    stored.rows.forEach(addRow);
    stored.judgements.forEach(addJudgement);
    for (const key of stored.saved) savedRows.add(key);
    announceChange(true);
  });
}

const forgetStoredWork = () => useStorage(() => localStorage.removeItem(storage.name));

changeListeners.push((isFromStorage) => {
  if (isFromStorage) return;
  const work = { rows: allRows(), saved: [...savedRows], judgements: [...judgements.values()] };
  useStorage(() => storage.write({ ...work, reviewer, judge }));
});

// The same page may be open in another tab.
addEventListener("storage", async (event) => {
  if (event.key !== storage?.name) return;
  await restoreWork();
  redraw();
});
