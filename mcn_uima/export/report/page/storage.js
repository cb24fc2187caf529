// Keeps the decisions in the browser's storage, so that they survive a reload.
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

function restoreDecisions() {
  return useStorage(async () => {
    const stored = await storage.read();
    if (!stored) return;
    for (const [map, items] of [
      [decisions, stored.decisions],
      [exported, stored.exported],
    ]) {
      map.clear();
      for (const [key, value] of items) map.set(key, value);
    }
    announceChange(true);
  });
}

const forgetStoredDecisions = () => useStorage(() => localStorage.removeItem(storage.name));

changeListeners.push((isFromStorage) => {
  if (isFromStorage) return;
  const state = { decisions: [...decisions], exported: [...exported] };
  useStorage(() => storage.write(state));
});

// The same page may be open in another tab.
addEventListener("storage", async (event) => {
  if (event.key !== storage?.name) return;
  await restoreDecisions();
  redraw();
});
