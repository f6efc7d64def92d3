// Draws a card with Microsoft's renderer, in the page's colours.

const colour = (name) => ({ default: `var(--${name})`, subtle: "var(--subtle)" });
const foregroundColors = {
  default: colour("text"),
  accent: colour("accent-text"),
  good: colour("good"),
  attention: colour("bad"),
  warning: colour("warn"),
};
const hostConfig = {
  fontTypes: {
    default: { fontFamily: "var(--font)", fontSizes: { small: 12, default: 14, medium: 16, large: 18, extraLarge: 22 } },
    monospace: { fontFamily: "var(--mono)", fontSizes: { small: 12, default: 13, medium: 15, large: 17, extraLarge: 20 } },
  },
  spacing: { small: 5, default: 10, medium: 14, large: 18, extraLarge: 24, padding: 12 },
  separator: { lineColor: "var(--line)" },
  actions: { actionAlignment: "left", buttonSpacing: 8, spacing: "default" },
  containerStyles: {
    default: { backgroundColor: "var(--card)", foregroundColors },
    emphasis: { backgroundColor: "var(--well)", foregroundColors },
    attention: { backgroundColor: "var(--alarm)", foregroundColors },
  },
};

// As much Markdown as Teams reads in a TextBlock or a message.
export function htmlOf(text) {
  const escaped = Object.assign(document.createElement("span"), { textContent: text }).innerHTML;
  const prose = (part) =>
    part
      .replace(/&lt;at&gt;(.+?)&lt;\/at&gt;/g, '<span class="mention">$1</span>')
      .replace(/\*\*(.+?)\*\*/g, "<strong>$1</strong>")
      .replace(/\b_(.+?)_\b/g, "<em>$1</em>")
      .replace(/\[([^\]]+)\]\((https?:[^\s"')]+)\)/g, '<a href="$2" rel="noreferrer">$1</a>')
      .replace(/^[-*] /gm, "• ")
      .replace(/\n\n/g, "\n");
  const code = (part) => `<code>${part.replace(/^```\w*\n|^`+|\n?`+$/g, "")}</code>`;
  return escaped.split(/(```[^]*?```|`[^`\n]*`)/).map((part, index) => (index % 2 ? code : prose)(part)).join("");
}

export function drawCard(json, onAction) {
  if (!window.AdaptiveCards) {
    const advice = "The card renderer could not be loaded. Install npm or go online, then restart dev.";
    return Object.assign(document.createElement("p"), { className: "text", textContent: advice });
  }
  AdaptiveCards.AdaptiveCard.onProcessMarkdown = (text, result) => Object.assign(result, { outputHtml: htmlOf(text), didProcess: true });
  const card = new AdaptiveCards.AdaptiveCard();
  card.hostConfig = new AdaptiveCards.HostConfig(hostConfig);
  card.onExecuteAction = (action) => {
    if (action instanceof AdaptiveCards.OpenUrlAction) open(action.url, "_blank", "noreferrer");
    else if (action instanceof AdaptiveCards.SubmitActionBase) onAction({ verb: action.verb ?? "", data: action.data });
  };
  card.parse(json);
  const element = card.render();
  element.removeAttribute("tabindex");
  return element;
}
