// Choices that outlive the page. Where the browser forbids storage, they last until it is closed.

export function recall(name) {
  try {
    return localStorage.getItem(`rootcase.${name}`);
  } catch {
    return null;
  }
}

/** Drops what belongs to the person: their name, and what the views hold for this tab. */
export function forgetPerson() {
  try {
    localStorage.removeItem("rootcase.name");
    sessionStorage.clear();
  } catch {
    // Nothing was stored.
  }
}

export function remember(name, value) {
  try {
    localStorage.setItem(`rootcase.${name}`, value);
  } catch {
    // The choice is already applied.
  }
}
