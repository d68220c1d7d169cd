"""The look of tables and summaries in HTML."""

# Text takes the page's colour and lines are translucent, so light and dark themes both work.
# The long table selectors outrank those of Jupyter's own style sheet.
CSS = """
.fastreg { line-height: 1.45; font-variant-numeric: tabular-nums; text-align: left; }
.fastreg .fastreg-title { font-size: 1.15em; font-weight: 600; margin: .4em 0; }
.fastreg .fastreg-heading { font-weight: 600; margin: 1.3em 0 .3em; }
.fastreg p, .fastreg ul { max-width: 52em; margin: .5em 0; overflow-wrap: anywhere; }
.fastreg ul { padding-left: 1.3em; }
.fastreg .fastreg-caption { font-size: .88em; opacity: .72; margin: .35em 0 0; }
.fastreg .fastreg-equation { width: fit-content; max-width: 60em; margin: .6em 0;
  padding: .55em .9em; font-family: ui-monospace, Menlo, Consolas, monospace;
  overflow-wrap: anywhere; border-left: 3px solid #4c8fd6; background: #8881; }
.fastreg .fastreg-equation > span { display: inline-block; }
.fastreg .fastreg-facts { display: flex; flex-wrap: wrap; gap: 0 3em; align-items: start; }
.fastreg .fastreg-stars { display: inline-block; width: 1.5em; text-align: left; }
.fastreg .fastreg-scroll { overflow-x: auto; }
div.fastreg div table { border: 0; border-collapse: collapse; table-layout: auto; width: auto;
  margin: 0; color: inherit; font-size: 1em; }
div.fastreg div table thead, div.fastreg div table tbody tr:nth-child(n) {
  border: 0; background: none; }
div.fastreg div table tbody tr:hover { background: #8882; }
div.fastreg div table tr > * { border: 0; padding: .22em .7em; text-align: left;
  max-width: 32em; overflow-wrap: break-word; vertical-align: top; }
div.fastreg div table th { font-weight: 600; border-bottom: 1px solid #8889; }
div.fastreg div table .fastreg-rule > td { border-top: 1px solid #8885; }
div.fastreg div table tr > :first-child { padding-left: 0; }
div.fastreg div table .fastreg-number { text-align: right; white-space: nowrap; }
"""
