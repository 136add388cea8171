// sql.js: the script, coloured, with the table of the chosen operator marked.
import { byId, h, show } from "./dom.js";

const KEYWORDS = new Set(`ALL AND AS ASC BEGIN BETWEEN BY CASE CAST CREATE CROSS CURRENT DESC DISTINCT
  ELSE END ENFORCED EXECUTE EXISTS FALSE FILTER FOR FROM FULL FUNCTION GROUP HAVING IF IN INNER INSERT
  INTERVAL INTO IS JOIN KEY LATERAL LEFT LIKE LIMIT METADATA NOT NULL OF ON OR ORDER OUTER OVER
  PARTITION PRECEDING PRIMARY RANGE RIGHT ROWS SELECT SET STATEMENT SYSTEM_TIME TABLE TEMPORARY THEN
  TRUE UNION UNNEST USING VALUES VIEW VIRTUAL WATERMARK WHEN WHERE WITH`.split(/\s+/));
const TOKEN = /('[^']*'|`[^`]*`|[\p{L}\p{N}_$]+)/u;

const view = byId("sql");

function scrollTo(element) {
  view.scrollTop = element ? element.offsetTop - view.clientHeight / 3 : view.scrollTop;
}

function colour(token, i) {
  if (i % 2 === 0) return token; // What lies between tokens.
  if (token[0] === "'") return h("span", { class: "string" }, token);
  if (/^\d/.test(token)) return h("span", { class: "literal" }, token);
  return h("span", { class: KEYWORDS.has(token.toUpperCase()) ? "keyword" : "word" }, token);
}

// It opens at the query, which says more than the tables' options above it.
export function showScript(sql) {
  show(view, h("code", {}));
  sql.split(TOKEN).forEach((token, i) => view.firstChild.append(colour(token, i)));
  scrollTo([...view.querySelectorAll(".keyword")].find((k) => /^select$/i.test(k.textContent)));
}

export function markInScript(table) {
  for (const word of view.querySelectorAll(".word"))
    word.classList.toggle("marked", word.textContent.replaceAll("`", "") === table);
  scrollTo(view.querySelector(".marked"));
}
