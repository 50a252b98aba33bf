import js from "@eslint/js";
import globals from "globals";

const libraries = { Plotly: "readonly", SwaggerUIBundle: "readonly", Vue: "readonly" };

export default [js.configs.recommended, { languageOptions: { globals: { ...globals.browser, ...libraries } } }];
