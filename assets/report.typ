// The PDF report. Texts come from content.json as strings. Do not `eval` them, and do not import packages.
#let report = json("content.json")
#let (accent, muted, rule, panel) = ("#0B6FB0", "#55616E", "#DDE3EA", "#F1F5F9").map(rgb)
#let format-label(body) = text(8pt, accent, weight: "bold", tracking: 0.06em, upper(body))
#let row-rules = (x, y) => (bottom: 0.5pt + rule)

#set document(title: report.title)
#set text(10pt, rgb("#1B2733"), font: ("Arial", "Liberation Sans", "Helvetica", "Libertinus Serif"))
#set par(spacing: 0.9em)
#set page("a4", margin: (x: 20mm, top: 18mm, bottom: 21mm), footer: context {
  set text(8pt, muted)
  grid(columns: (1fr, auto), gutter: 1em, report.footer, counter(page).display())
})
#show heading: set text(14pt)
#show heading: set block(above: 0.65em, below: 0.7em)

#if report.has_logo { block(below: 9mm, box(width: 55mm, height: 16mm, {
  context {
    let size = measure(image("logo.png"))
    image("logo.png", width: calc.min(55mm, 16mm * (size.width / size.height)))
  }
})) } else { v(10mm) }
#block(below: 5mm, text(27pt, weight: "bold", report.title))
#block(below: 6mm, text(15pt, accent, report.workspace_name))
#grid(columns: 2, column-gutter: 5mm, row-gutter: 2.4mm,
  ..report.facts.map(((label, value)) => (text(muted, label), value)).flatten())
#if report.demo_origin != none {
  block(above: 5mm, width: 100%, fill: rgb("#FDF1DA"), inset: 3mm, radius: 1mm, report.demo_origin)
}
#if report.introduction != "" { block(above: 7mm, text(11pt, report.introduction)) }
#if report.key_figures.len() > 0 {
  block(above: 8mm, breakable: false, grid(
    columns: (1fr,) * report.key_figures.len(), column-gutter: 2.5mm, fill: panel, inset: 3mm,
    ..report.key_figures.map(figure => stack(spacing: 3mm,
      text(9pt, muted, figure.label), text(17pt, accent, weight: "bold", figure.value), text(8pt, figure.note))),
  ))
}
#if report.findings.len() > 0 {
  block(above: 8mm, below: 2mm, sticky: true, format-label("The main findings"))
  table(columns: (38mm, 1fr), stroke: row-rules, inset: (left: 0mm, right: 2mm, y: 2.4mm),
    ..report.findings.map(((title, finding)) => (strong(title), finding)).flatten())
}
#block(above: 5mm, text(8pt, muted, report.privacy_note))
#pagebreak(weak: true)

#let render-table((header, rows, alignments)) = {
  set text(9pt)
  let other-count = header.len() - 1
  table(
    columns: if "right" in alignments { (1fr,) + (23mm,) * other-count } else { (auto,) * other-count + (1fr,) },
    align: alignments.map(name => if name == "right" { right } else { left }),
    stroke: row-rules, inset: (x: 2.2mm, y: 1.9mm), fill: (x, y) => if y == 0 { panel },
    table.header(..header.map(strong)), ..rows.flatten(),
  )
}

#for section in report.sections {
  block(above: 10mm, breakable: false, width: 100%, {
    format-label(section.topic)
    heading(section.finding)
    if section.detail != "" { par(text(muted, section.detail)) }
    if section.chart != none {
      block(above: 3mm, image(section.chart, width: 100%, alt: section.finding))
    } else if section.table != none { render-table(section.table) }
    enum(spacing: 1.1em, ..section.bullet_points.map(((title, body)) => [#strong(title + ".") #body]))
    if section.comment != "" {
      block(width: 100%, fill: panel, stroke: (left: 2pt + accent), inset: 3mm,
        stack(spacing: 2.5mm, format-label("Comment"), section.comment))
    }
  })
  if section.chart != none and section.table != none { block(breakable: false, render-table(section.table)) }
}
