package bench

import (
	"html/template"
	"io"
)

// A bar is Keelson's share of what the references need.
type bar struct {
	Name  string
	Ratio float64
}

const (
	barsLeft, fullBar = 230, 430
	barsTop, barPitch = 44, 24
)

var chart = template.Must(template.New("").Funcs(template.FuncMap{
	"y":       func(row int) int { return barsTop + row*barPitch },
	"left":    func() int { return barsLeft },
	"width":   func(ratio float64) int { return max(1, int(min(ratio, 1)*fullBar)) },
	"rounded": func(ratio float64) string { return rounded(ratio, 2) },
}).Parse(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 680 {{y (len .)}}" width="680" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="{{left}}" y="24" font-weight="bold">keelson up, where etcd and kube-apiserver are 1</text>
{{- range $row, $bar := .}}
<g transform="translate({{left}} {{y $row}})"><text x="-8" y="8" text-anchor="end">{{.Name}}</text>
<rect y="-5" width="{{width 1}}" height="17" fill="#e4e7eb"/><rect y="-5" width="{{width .Ratio}}" height="17" fill="#1f6f8b"/>
<text x="{{width .Ratio}}" dx="6" y="8">{{rounded .Ratio}}</text></g>
{{- end}}
</svg>
`))

func drawChart(w io.Writer, bars []bar) error { return chart.Execute(w, bars) }
