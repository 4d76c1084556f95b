// A classic script in the head, so that the first paint already has the right theme.
// `data-theme` is always light or dark; `themechange` fires on window for whatever draws on a canvas.
{
  const root = document.documentElement;
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const chosen = root.dataset.themeChoice;
    root.dataset.theme = chosen === "light" || chosen === "dark" ? chosen : dark.matches ? "dark" : "light";
    dispatchEvent(new Event("themechange"));
  };
  try {
    root.dataset.themeChoice = localStorage.getItem("rootcase.theme") ?? "system";
  } catch {
    root.dataset.themeChoice = "system";
  }
  dark.addEventListener("change", apply);
  new MutationObserver(apply).observe(root, { attributeFilter: ["data-theme-choice"] });
  apply();
}
