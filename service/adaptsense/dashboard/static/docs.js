// Without `validatorUrl: null`, Swagger UI may ask its makers' host to check the document.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", validatorUrl: null, defaultModelsExpandDepth: 0 });
