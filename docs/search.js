// The manual's search. MkDocs' own needs a server, and reads the dashes of an option as query syntax. This one takes
// each word as it is typed, and loads the index as a script, which a browser also allows from disk.
const found = document.getElementById("mkdocs-search-results");
const box = document.getElementById("mkdocs-search-query");

function score(section, words) {
  const title = section.title.toLowerCase(), text = section.text.toLowerCase();
  const count = (word) => 5 * title.includes(word) + Math.log(text.split(word).length);
  return words.every(count) ? words.reduce((sum, word) => sum + count(word), count(words.join(" "))) : 0;
}

function result({ location, page, title, text }, word) {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const start = text.lastIndexOf(" ", text.toLowerCase().indexOf(word) - 60) + 1;
  const article = make("article");
  const textContent = page === title ? title : `${page}: ${title}`;
  article.appendChild(make("h3")).append(make("a", { href: location, textContent }));
  article.append(make("p", { textContent: `${start ? "…" : ""}${text.slice(start, start + 220)}…` }));
  return article;
}

function search() {
  const words = box.value.toLowerCase().match(/[^\s"`]+/g) ?? [];
  const scored = words.length ? SECTIONS.map((section) => [score(section, words), section]) : [];
  const best = scored.filter(([value]) => value).sort(([a], [b]) => b - a).slice(0, 50);
  found.replaceChildren(...best.map(([, section]) => result(section, words[0])));
  if (words.length && !best.length) found.textContent = found.dataset.noResultsText;
}

if (found) {
  box.value = new URLSearchParams(location.search).get("q") ?? "";
  const index = document.head.appendChild(document.createElement("script"));
  index.onload = () => {
    box.oninput = search;
    search();
  };
  index.src = "search/sections.js";
}
