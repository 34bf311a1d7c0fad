vuetifyThemes = { light: { primary: "#0072b2", error: "#b3410b" } };
