package cost

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
)

type point struct{ x, y float64 }

type line struct {
	name   string
	points []point
}

// chart is two panels with logarithmic axes.
type chart struct{ time, storage []line }

const (
	panelWidth, panelHeight = 300.0, 220.0
	panelLeft, panelTop     = 55.0, 40.0
	panelPitch              = 430.0
)

var colours = map[string]string{"Genkit": "#c2410c", "turnloop": "#1d4ed8", "floor": "#6b7280"}

func (c chart) write(path string) error {
	if c.time == nil || c.storage == nil {
		return errors.New("the chart needs the parts turns and storage")
	}
	var svg bytes.Buffer
	svg.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" width="860" height="310" viewBox="0 0 860 310" font-family="sans-serif" font-size="12">` + "\n")
	svg.WriteString(`<rect width="860" height="310" fill="#fff"/>` + "\n")
	drawPanel(&svg, panelLeft, "Warm turn (ms)", -2, 3, c.time)
	drawPanel(&svg, panelLeft+panelPitch, "Redis memory of one session (MB)", -2, 3, c.storage)
	svg.WriteString("</svg>\n")
	return os.WriteFile(path, svg.Bytes(), 0o644)
}

// drawPanel spans depths 10 to 10,000, and the powers of ten from low to high.
func drawPanel(svg *bytes.Buffer, left float64, title string, low, high int, lines []line) {
	x := func(v float64) float64 { return left + (math.Log10(v)-1)/3*panelWidth }
	y := func(v float64) float64 { return panelTop + (float64(high)-math.Log10(v))/float64(high-low)*panelHeight }
	text := func(x, y float64, attributes, s string) {
		fmt.Fprintf(svg, `<text x="%.0f" y="%.0f" %s>%s</text>`+"\n", x, y, attributes, s)
	}
	text(left, 22, `font-size="14" font-weight="bold"`, title)
	text(left+panelWidth/2, panelTop+panelHeight+38, `text-anchor="middle"`, "turns of history")
	for power := low; power <= high; power++ {
		v := math.Pow10(power)
		fmt.Fprintf(svg, `<path d="M%.0f %.0fh%.0f" stroke="#e5e7eb"/>`+"\n", left, y(v), panelWidth)
		text(left-8, y(v)+4, `text-anchor="end"`, fmt.Sprint(v))
	}
	for depth := 10.0; depth <= 10_000; depth *= 10 {
		text(x(depth), panelTop+panelHeight+18, `text-anchor="middle"`, fmt.Sprint(depth))
	}
	for i, l := range lines {
		colour := colours[l.name]
		fmt.Fprintf(svg, `<polyline fill="none" stroke="%s" stroke-width="2" points="`, colour)
		for _, p := range l.points {
			fmt.Fprintf(svg, "%.1f,%.1f ", x(p.x), y(p.y))
		}
		svg.WriteString(`"/>` + "\n")
		last := l.points[len(l.points)-1]
		text(x(last.x)+6, y(last.y)+[]float64{4, -2, 11}[i], fmt.Sprintf(`fill="%s"`, colour), l.name) // The last two lie close.
	}
}
