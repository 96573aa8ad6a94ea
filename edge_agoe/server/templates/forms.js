// A form that takes a while says so, and is not sent twice.
for (const button of document.querySelectorAll("button[data-busy]")) {
  const idle = button.textContent;
  button.form.addEventListener("submit", () => {
    button.disabled = true;
    button.textContent = button.dataset.busy;
  });
  addEventListener("pageshow", () => {
    button.disabled = false;
    button.textContent = idle;
  });
}
