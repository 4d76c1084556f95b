// The dialog for language, theme and keys.

import { fill, h } from "./dom.js";
import { LANGUAGES, language, setLanguage, t } from "./i18n.js";
import { remember } from "./prefs.js";
import { TABS, enableShortcuts, shortcutsEnabled } from "./shortcuts.js";
import { segmented } from "./ui.js";

const THEMES = ["system", "light", "dark"];

export function openSettings(onLanguage) {
  const opener = document.activeElement;
  const dialog = h("dialog", { class: "stack", "aria-labelledby": "settings-title" });
  dialog.addEventListener("close", () => {
    dialog.remove();
    // A change of language redraws whatever had the focus. The reader may have moved on before this event.
    if (!opener.isConnected && document.activeElement === document.body) document.getElementById("preferences").focus();
  });

  async function chooseLanguage({ target }) {
    remember("language", target.value);
    await setLanguage(target.value);
    await onLanguage();
    draw().querySelector("select").focus();
  }

  function draw() {
    const option = ([lang, name]) => h("option", { value: lang, lang, selected: lang === language() }, name);
    const themes = THEMES.map((theme) => [theme, t(`theme.${theme}`)]);
    const toggle = h("input", { type: "checkbox", checked: shortcutsEnabled(), onchange: () => enableShortcuts(toggle.checked) });
    return fill(
      dialog,
      h("h2", { id: "settings-title" }, t("settings.title")),
      h("label", { class: "field" }, t("settings.language"), h("select", { onchange: chooseLanguage }, Object.entries(LANGUAGES).map(option))),
      h("p", { class: "muted small" }, t("settings.translations")),
      h("div", { class: "field" }, t("settings.theme"), segmented(t("settings.theme"), themes, document.documentElement.dataset.themeChoice, chooseTheme)),
      h("div", { class: "stack keys" }, h("label", { class: "row" }, toggle, t("keys.title")), keys()),
      h("button", { class: "btn", type: "button", onclick: () => dialog.close() }, t("settings.close")),
    );
  }

  document.body.append(draw());
  dialog.showModal();
}

function chooseTheme(theme) {
  remember("theme", theme);
  document.documentElement.dataset.themeChoice = theme;
}

function keys() {
  const rows = [
    ...TABS.map(({ name, key }) => [t(`nav.${name}`), "g", key]),
    [t("keys.search"), "/"],
    [t("keys.step"), "j", "k"],
    [t("settings.title"), "?"],
  ];
  return h("dl", null, rows.map(([what, ...pressed]) => [h("dt", null, what), h("dd", null, pressed.map((key) => h("kbd", null, key)))]));
}
