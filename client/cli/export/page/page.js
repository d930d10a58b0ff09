/* Builds the page from the data that html.c writes. Text from programs only ever becomes a text
 * node. Rows are made a batch at a time, and a bug's details when it is opened, so that the time to
 * open the page hardly depends on the number of bugs. */
"use strict";

const BATCH = 200;
const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
/* New bugs come first, and fixed ones last. Within a state the order stays. */
const bugs = [
    ...data.bugs.filter(bug => bug.state === "new"),
    ...data.bugs.filter(bug => bug.state === "known"),
    ...data.fixed.map(signature => ({ signature, state: "fixed", tests: [], details: {},
        title: "It is in the baseline, and none of these runs saw it." })),
];
const shared = positions => positions.map(position => data.shared[position]);
let matches = [];
let shown = 0;

/* Children are nodes or strings. Empty ones are left out. */
function element(tag, className, ...children) {
    const node = document.createElement(tag);
    if (className) {
        node.className = className;
    }
    node.append(...children.filter(Boolean));
    return node;
}

function counted(count, noun) {
    return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function timeText(seconds) {
    return new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");
}

function showRuns() {
    for (const run of data.runs) {
        const facts = [`${run.watched} watched`, counted(run.reports, "report"),
            `${timeText(run.started)} UTC`, run.id];
        byId("run-list").append(element("li", "",
            element("span", `badge ${run.tone}`, run.state), element("code", "", run.command),
            element("p", "quiet", facts.join(" \u00b7 "))));
    }
    if (data.runCount > data.runs.length) {
        byId("run-list").append(
            element("li", "quiet", `and ${data.runCount - data.runs.length} earlier`));
    }
    byId("runs").hidden = !data.runs.length;
}

function showChart() {
    const { start, step, unit, bars } = data.chart;
    const peak = Math.max(...bars.map(bar => bar.new + bar.known));
    const descriptions = [];
    bars.forEach((bar, index) => {
        const column = element("div");
        column.title = `${timeText(start + index * step)}: ${bar.new} new, ${bar.known} known`;
        for (const state of ["new", "known"].filter(each => bar[each])) {
            const part = element("span", state);
            part.style.height = `${100 * bar[state] / peak}%`;
            column.append(part);
        }
        if (column.firstChild) {
            descriptions.push(column.title);
        }
        byId("bars").append(column);
    });
    byId("bars").setAttribute("aria-label", `Reports in each ${unit}. ${descriptions.join("; ")}`);
    byId("chart-scale").textContent = `At most ${counted(peak, "report")} in ${unit}`;
    byId("chart-start").textContent = timeText(start);
    byId("chart-end").textContent = `${timeText(start + bars.length * step)} UTC`;
    byId("chart").hidden = false;
}

/* It can scroll sideways, so the keyboard must be able to reach it. */
function scrollingText(...children) {
    const block = element("pre", "", ...children);
    block.tabIndex = 0;
    return block;
}

function excerpt({ first, marked, lines }) {
    const width = String(first + lines.length).length;
    return scrollingText(...lines.map((line, index) => element(
        first + index === marked ? "mark" : "span", "",
        `${String(first + index).padStart(width)}  ${line}`)));
}

function stackParts(stack) {
    const frames = shared(stack.frames).map((frame, index) => element(
        "li", frame.own ? "" : "foreign",
        element("code", "", `#${index} ${frame.function} `, element("span", "where", frame.place)),
        frame.source && excerpt(frame.source)));
    return [element("h3", "", stack.title || "Stack"), element("ol", "frames", ...frames),
        stack.leftOut && element("p", "quiet", `and ${counted(stack.leftOut, "more frame")}`)];
}

/* A page that is not served securely has no clipboard, and the command is then only selected. */
function commandParts(command) {
    const text = element("pre", "", command);
    const copy = element("button", "", "Copy");
    copy.addEventListener("click", () => {
        getSelection().selectAllChildren(text);
        if (navigator.clipboard) {
            navigator.clipboard.writeText(command).then(() => { copy.textContent = "Copied"; },
                () => { copy.textContent = "Selected"; });
        }
    });
    return [element("h3", "", "Rerun"), element("div", "command", text, copy)];
}

function detailsRow(bug) {
    const { command, text, stacks = [], notes = [] } = bug.details;
    const cell = element("td", "", element("p", "", bug.title),
        element("p", "quiet", [bug.signature, bug.program,
            bug.last && `last seen ${timeText(bug.last)} UTC`].filter(Boolean).join(" \u00b7 ")));
    const parts = command ? commandParts(command) : [];
    if (bug.input) {
        parts.push(element("h3", "", "Smallest input"), element("code", "", bug.input));
    }
    if (bug.tests.length) {
        parts.push(element("h3", "", "Tests"), element("ul", "tests",
            ...shared(bug.tests).map(test => element("li", "", element("code", "", test)))));
    }
    parts.push(...stacks.flatMap(stackParts), ...notes.map(note => element("p", "quiet", note)));
    if (text) {
        parts.push(element("details", "", element("summary", "", "The report as text"),
            scrollingText(text)));
    }
    cell.colSpan = 4;
    cell.append(...parts.filter(Boolean));
    return element("tr", "details", cell);
}

function bugRow(bug) {
    const button = element("button", "", element("strong", "", bug.kind || bug.signature),
        bug.function && " in ", bug.function && element("code", "", bug.function));
    const row = element("tr", "bug",
        element("td", "state", element("span", `badge ${bug.state}`, bug.state)),
        element("td", "name", button), element("td", "place", element("code", "", bug.place)),
        element("td", "reports", bug.reports && bug.reports.toLocaleString("en")));
    button.setAttribute("aria-expanded", "false");
    button.addEventListener("click", () => {
        const wasOpen = button.getAttribute("aria-expanded") === "true";
        button.setAttribute("aria-expanded", String(!wasOpen));
        if (wasOpen) {
            row.nextElementSibling.remove();
        } else {
            row.after(detailsRow(bug));
        }
    });
    return row;
}

/* Returns the rows that it has added. */
function showBatch() {
    const rows = matches.slice(shown, shown + BATCH).map(bugRow);
    shown += rows.length;
    byId("rows").append(...rows);
    byId("more").hidden = shown === matches.length;
    byId("count").textContent = [
        `${matches.length.toLocaleString("en")} of ${counted(bugs.length, "bug")}`,
        shown < matches.length && `the first ${shown} are shown`,
        data.bugsLeftOut && `${data.bugsLeftOut} more did not fit in this page`,
    ].filter(Boolean).join("; ");
    return rows;
}

function searchedText(bug) {
    if (!bug.searched) {
        const stacks = bug.details.stacks || [];
        const frames = stacks.flatMap(stack => shared(stack.frames)).filter(frame => frame.own);
        bug.searched = [bug.signature, bug.kind, bug.title, bug.function, bug.place, bug.program,
            bug.input, ...shared(bug.tests),
            ...frames.map(frame => `${frame.function} ${frame.place}`),
        ].join("\n").toLowerCase();
    }
    return bug.searched;
}

function applyFilters() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const state = byId("state").value;
    const kind = byId("kind").value;
    matches = bugs.filter(bug => (!state || bug.state === state) &&
        (!kind || bug.kind === kind) && words.every(word => searchedText(bug).includes(word)));
    shown = 0;
    byId("rows").replaceChildren();
    showBatch();
}

function offerChoices(key) {
    const counts = new Map();
    for (const bug of bugs.filter(each => each[key])) {
        counts.set(bug[key], (counts.get(bug[key]) || 0) + 1);
    }
    for (const [value, count] of counts) {
        byId(key).append(new Option(`${value} (${count})`, value));
    }
    byId(key).addEventListener("change", applyFilters);
}

function showBugs() {
    offerChoices("state");
    offerChoices("kind");
    byId("search").addEventListener("input", applyFilters);
    byId("more").addEventListener("click", () => showBatch()[0].querySelector("button").focus());
    document.addEventListener("keydown", event => {
        if (event.key === "/" && event.target !== byId("search")) {
            event.preventDefault();
            byId("search").focus();
        }
    });
    applyFilters();
    byId("bugs").hidden = false;
}

showRuns();
if (data.chart) {
    showChart();
}
if (bugs.length) {
    showBugs();
}
