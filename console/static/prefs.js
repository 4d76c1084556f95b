// Choices that outlive the page. Where the browser forbids storage, they last until it is closed.

export function recall(name) {
  try {
    return localStorage.getItem(`rootcase.${name}`);
  } catch {
    return null;
  }
}

export function remember(name, value) {
  try {
    localStorage.setItem(`rootcase.${name}`, value);
  } catch {
    // The choice is already applied.
  }
}
