const main = document.querySelector("main");

SwaggerUIBundle({
  domNode: main,
  url: new URL(main.dataset.schema, location.href).href,
  validatorUrl: null,
  tryItOutEnabled: true,
});
