// Solara loads this file by its name. The charts' script comes from Plotly's Python package.
window.footfall = {
  plotly: () => (footfall.loading ??= new Promise((done) => requirejs(["/static/assets/plotly.min.js"], done))),
  draw: (place, { data, layout }, config) =>
    Plotly.react(place, data, { ...layout, font: { ...layout.font, family: "Roboto, sans-serif" } }, config),
  erase: (place) => window.Plotly?.purge(place),
};
