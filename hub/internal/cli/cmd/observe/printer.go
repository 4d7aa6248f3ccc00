package observe

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/printers"
	kjson "sigs.k8s.io/json"

	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/print"
)

// ViewOptions are kubectl's flags for looking at things.
type ViewOptions struct {
	output               print.Format
	selector             string
	allNamespaces, watch bool
}

func (o *ViewOptions) AddFlags(flags *pflag.FlagSet, selected string) {
	flags.VarP(&o.output, "output", "o", "wide, json or yaml")
	flags.StringVarP(&o.selector, "selector", "l", "", "only "+selected+" with these labels, such as env=prod")
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	flags.BoolVarP(&o.watch, "watch", "w", false, "keep printing changes")
}

// namespaceOn is "" for all.
func (o *ViewOptions) namespaceOn(hub *kube.Cluster) string {
	if o.allNamespaces {
		return ""
	}
	return hub.Namespace
}

// objectPrinter prints the API server's answers to get, one after another.
type objectPrinter struct {
	out           io.Writer
	format        print.Format
	withNamespace bool
	// rows keeps its columns' widths from one answer to the next.
	rows interface {
		io.Writer
		Flush() error
	}
	columns []metav1.TableColumnDefinition
	started bool
}

func newObjectPrinter(out io.Writer, format print.Format, withNamespace bool) *objectPrinter {
	return &objectPrinter{out: out, format: format, withNamespace: withNamespace, rows: printers.GetNewTabWriter(out)}
}

func (p *objectPrinter) print(body []byte) error {
	if p.format.IsData() {
		return p.printData(body)
	}
	var table metav1.Table
	if err := kjson.UnmarshalCaseSensitivePreserveInts(body, &table); err != nil {
		return err
	}
	if p.columns == nil {
		p.columns = table.ColumnDefinitions
	}
	for _, row := range table.Rows {
		if !p.started {
			p.started = true
			p.printRow("NAMESPACE", func(i int) string { return strings.ToUpper(p.columns[i].Name) })
		}
		var object metav1.PartialObjectMetadata
		if err := json.Unmarshal(row.Object.Raw, &object); err != nil {
			return err
		}
		p.printRow(object.Namespace, func(i int) string { return fmt.Sprint(cmp.Or[any](row.Cells[i], "")) })
	}
	return p.rows.Flush()
}

func (p *objectPrinter) printRow(namespace string, cell func(column int) string) {
	var cells []string
	if p.withNamespace {
		cells = append(cells, namespace)
	}
	for i, column := range p.columns {
		if column.Priority == 0 || p.format == print.Wide {
			cells = append(cells, cell(i))
		}
	}
	fmt.Fprintln(p.rows, print.Row(cells))
}

func (p *objectPrinter) printData(body []byte) error {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(body); err != nil {
		return err
	}
	items, _ := object.Object["items"].([]any)
	for _, item := range append([]any{object.Object}, items...) {
		if content, ok := item.(map[string]any); ok {
			unstructured.RemoveNestedField(content, "metadata", "managedFields")
		}
	}
	again := p.started
	p.started = true
	return p.format.Write(p.out, object.Object, again)
}
