package warehouse_test

import (
	"fmt"
	"strings"
	"testing"

	"pintail/shared/cdc"
	"pintail/shared/cdc/health"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/edit"
)

func TestAForgottenRowStaysGoneAfterATruncateAndALaggingUpdate(t *testing.T) {
	for name, options := range map[string]cdc.TableOptions{"history": {History: true}, "all": {SoftDeletes: true}} {
		for loaded := range 2 { // how many of the row's changes came before the truncate
			t.Run(fmt.Sprint(name, loaded), func(t *testing.T) {
				w := newWorld(t, duck.StageParquet)
				w.batch.Options = options
				own := []cdc.Change{w.in(1, pg(cdc.Create, 10, 1, "v", "ada")), w.in(1, pg(cdc.Update, 20, 1, "v", "ada again"))}
				w.apply(append(own[:loaded:loaded], pg(cdc.Create, 5, 2, "v", "other"))...)
				w.apply(pg(cdc.Truncate, 30, nil))
				must(w.Edit(t.Context(), ordersTable, edit.Forget(fields("id", "1"), nil, new(edit.Erased))))(t)
				w.apply(own[loaded:]...)
				w.expect("SELECT v FROM shop.orders_"+name, "other")
				w.apply(w.in(1, pg(cdc.Create, 40, 1, "v", "someone else")))
				w.expect("SELECT v FROM shop.orders_"+name, "other", "someone else")
			})
		}
	}
}

func TestAForgottenKeyLeavesFindingsHoweverTheySpellIt(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(pg(cdc.Create, 10, 4711, "default", "a"), pg(cdc.Delete, 20, 4711))
	const setting = "replace.null.with.default=false"
	texts := []string{
		"null in the row id=4711, whose key changed", `the row id="4711" has a number`, "never had (id=4711.00), as after",
		`found 1 missing, such as "id=Ms \"A\" 4711". First check ` + setting, "do not fit: id=5; id=4711. Declare",
	}
	must(w.EditAll(t.Context(), func(all []warehouse.Table) {
		for i, text := range texts {
			all[0].State.Findings.Raise(health.Finding{Kind: health.ValuesDiffer, Column: fmt.Sprint("c", i), Text: text})
		}
	}))(t)
	must(w.Edit(t.Context(), ordersTable, edit.Forget(fields("id", "4711"), nil, new(edit.Erased))))(t)
	reason := w.sql("SELECT reason FROM _skippr.health")[0]
	if strings.Contains(reason, "4711") || !strings.Contains(reason, setting) || !strings.Contains(reason, ". Declare") {
		t.Errorf("got %s", reason)
	}
	w.expect("SELECT contains(state->>'findings', '4711') FROM _skippr.tables", "false")
}
