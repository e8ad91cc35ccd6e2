package registry

import (
	_ "embed"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/internal/util/must"
)

// tableJSON is written by scripts/prices.mjs, and names its sources and their licences.
//
//go:embed table.json
var tableJSON []byte

type priceTable struct {
	// Date is when the catalogue that the prices come from was made.
	Date   time.Time `json:"date"`
	Models map[string]struct {
		Window    int `json:"window"`
		MaxOutput int `json:"max_output"`
		// Prices follow one another. All but the last have an end.
		Prices []struct {
			PriceConfig
			Until time.Time `json:"until"`
		} `json:"prices"`
	} `json:"models"`
}

var table = sync.OnceValue(func() *priceTable {
	t := new(priceTable)
	return must.Get(t, json.Unmarshal(tableJSON, t))
})

// PriceTable says how many models the built-in table has, and the date of their prices.
func PriceTable() (models int, date time.Time) { return len(table().Models), table().Date }

var snapshotDate = regexp.MustCompile(`-\d{4}-?\d\d-?\d\d$`)

// listed looks a model up by its exact ID, or by that less a date: a near match could be priced many times off.
func listed(id string) facts {
	entry, found := table().Models[id]
	if !found {
		entry = table().Models[snapshotDate.ReplaceAllString(id, "")]
	}
	f := facts{window: entry.Window, maxOutput: entry.MaxOutput}
	for _, period := range slices.Backward(entry.Prices) {
		f.price = &schedule{period.price(), period.Until, f.price}
	}
	return f
}
