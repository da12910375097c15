const filter = document.querySelector("input[type=search]");
filter.hidden = false;
filter.addEventListener("input", () => {
  const wanted = filter.value.toLowerCase();
  for (const list of document.querySelectorAll("[data-shown]")) {
    let count = 0;
    for (const item of list.querySelectorAll(".item")) {
      item.hidden = !item.querySelector(".name").textContent.toLowerCase().includes(wanted);
      item.classList.toggle("beyond", !item.hidden && ++count > list.dataset.shown);
    }
    list.querySelector(".none").hidden = count > 0 || !wanted;
    for (const label of list.querySelectorAll("label")) {
      label.hidden = count <= list.dataset.shown;
      label.querySelector("span").textContent = count.toLocaleString("en");
    }
  }
});
