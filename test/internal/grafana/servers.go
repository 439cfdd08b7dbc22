package grafana

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/common/model"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
)

// InfluxDB takes the value of a data source's variable for the name of its database.
type InfluxDB struct{ *servers.InfluxDB }

func (db InfluxDB) ask(p Panel, _, _ time.Time) ([]Row, error) {
	var rows []Row
	lines := map[string]Row{} // a graph's queries are joined by time and tags
	for _, target := range p.Targets {
		answer, err := db.TryQuery(p.Datasource.UID, target.Query)
		if err != nil {
			return nil, err
		}
		for _, r := range answer {
			key := fmt.Sprint(r.Int("time"), r.Tags)
			if p.Type != "timeseries" {
				rows = append(rows, Row{time.Unix(0, r.Int("time")), cells(r)})
			} else if line, ok := lines[key]; ok {
				maps.Copy(line.Cells, cells(r))
			} else if len(r.Values) > 1 { // more than the time, and so no gap
				lines[key] = Row{time.Unix(0, r.Int("time")), cells(r)}
			}
		}
	}
	return slices.AppendSeq(rows, maps.Values(lines)), nil
}

func cells(r servers.Row) map[string]string {
	all := map[string]string{}
	maps.Copy(all, r.Tags)
	for name, value := range r.Values {
		all[name] = fmt.Sprint(value)
		if number, ok := value.(json.Number); ok {
			float, _ := number.Float64() // the decoder has checked it
			all[name] = spellNumber(float)
		}
	}
	maps.DeleteFunc(all, func(name, cell string) bool { return name == "time" || cell == "" })
	return all
}

func (db InfluxDB) lookUp(v Variable, _, _ time.Time) ([]string, error) {
	answer, err := db.TryQuery(v.Datasource.UID, v.Query)
	var values []string
	for _, row := range answer {
		for column, value := range row.Values {
			if column != "time" && column != "key" {
				values = append(values, fmt.Sprint(value))
			}
		}
	}
	slices.Sort(values)
	return slices.Compact(values), err
}

// Prometheus joins a panel's expressions into rows by their labels, each as the column of its refId.
type Prometheus struct{ *servers.Prometheus }

func (db Prometheus) ask(p Panel, from, to time.Time) ([]Row, error) {
	type key struct {
		labels model.Fingerprint
		time   model.Time
	}
	rows := map[key]Row{}
	for _, target := range p.Targets {
		matrix, err := db.evaluate(p, target, from, to)
		if err != nil {
			return nil, err
		}
		for _, series := range matrix {
			labels := series.Metric.Fingerprint()
			for _, sample := range series.Values {
				k := key{labels, sample.Timestamp}
				if rows[k].Cells == nil {
					rows[k] = Row{sample.Timestamp.Time(), map[string]string{}}
					for name, value := range series.Metric {
						rows[k].Cells[string(name)] = string(value)
					}
				}
				rows[k].Cells[target.RefID] = spellNumber(float64(sample.Value))
			}
		}
	}
	return slices.Collect(maps.Values(rows)), nil
}

func (db Prometheus) evaluate(p Panel, target Target, from, to time.Time) (model.Matrix, error) {
	if target.Range {
		step, err := time.ParseDuration(p.Interval)
		if err != nil {
			return nil, err
		}
		return db.QueryRange(target.Expr, from.Truncate(step), to.Truncate(step), step)
	}
	vector, err := db.Query(target.Expr, to)
	var matrix model.Matrix
	for _, s := range vector {
		values := []model.SamplePair{{Timestamp: s.Timestamp, Value: s.Value}}
		matrix = append(matrix, &model.SampleStream{Metric: s.Metric, Values: values})
	}
	return matrix, err
}

var labelValues = regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`)

// lookUp asks in PromQL what Grafana asks of the API for labels.
func (db Prometheus) lookUp(v Variable, from, to time.Time) ([]string, error) {
	parts := labelValues.FindStringSubmatch(v.Query)
	if parts == nil {
		return nil, fmt.Errorf("%s: not label_values(FAMILY, LABEL)", v.Query)
	}
	family, label := parts[1], parts[2]
	const query = `group by (%[2]s) (last_over_time(%[1]s{%[2]s!=""}[%[3]s]))`
	vector, err := db.Query(fmt.Sprintf(query, family, label, model.Duration(to.Sub(from))), to)
	var values []string
	for _, s := range vector {
		values = append(values, string(s.Metric[model.LabelName(label)]))
	}
	slices.Sort(values)
	return values, err
}

func spellNumber(n float64) string {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.10g", n), 64) // it was just written
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
