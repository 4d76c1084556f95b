// What was entered on a case and not yet sent. It lasts as long as the tab, or the page where storage is forbidden.

const KEY = "rootcase.drafts";
const drafts = stored();

function stored() {
  try {
    return new Map(JSON.parse(sessionStorage.getItem(KEY)));
  } catch {
    return new Map();
  }
}

export const drafted = (caseId, field) => drafts.get(`${caseId}|${field}`);

export function draft(caseId, field, value) {
  drafts.set(`${caseId}|${field}`, value);
  try {
    sessionStorage.setItem(KEY, JSON.stringify([...drafts]));
  } catch {
    // It is still kept in memory.
  }
}
