package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"pintail/shared/cdc/fault"
	"pintail/shared/cdc/value"
	"pintail/shared/source"
	"pintail/shared/table/checksum"
	"pintail/shared/warehouse/scan"
)

// connectors has, for each scheme, the values of source.connector that such a URL can be the source of.
var connectors = map[string][]string{
	"postgres": {"postgresql"}, "postgresql": {"postgresql"}, "mysql": {"mysql", "mariadb"}, "mariadb": {"mysql", "mariadb"},
}

// openRelation opens a PostgreSQL or MySQL source.
func (v opener) openRelation(ctx context.Context, container, name string) error {
	db, err := source.Open(v.URL, "pintail verify")
	if err != nil {
		return err
	}
	v.connection, v.db = db, db
	catalog, err := db.Catalog(ctx, container, name)
	if err != nil {
		return err
	}
	if err := v.checkCatalog(catalog); IsGone(err) && v.Table.IsMember() {
		v.source = original{noRows{}, source.Traits{Name: catalog.Name}}
		return nil
	} else if err != nil {
		return err
	}
	t, err := db.Table(catalog, v.schema, v.settings, v.leavesOut)
	if err != nil {
		return incomparable{err}
	}
	t.Paged = v.paged
	err = t.Calibrate(ctx, func(keys [][]value.Value) ([][]value.Field, error) { return v.sample(ctx, keys) })
	v.source = original{t, t.Traits}
	return err
}

func (v *verifier) leavesOut(column string) bool { return v.table.State.LeavesOut(v.seen, column) }

// checkCatalog tells whether the table is there, and in the database that its changes came from. Only there can it be gone.
func (v opener) checkCatalog(c source.Catalog) error {
	origin := v.table.State.Origin
	own := c.Database == origin.Database
	if c.Database == "" {
		own = slices.Contains(connectors["mysql"], origin.Connector)
	} else if !own && origin.Database != "" {
		elsewhere := fmt.Sprintf("its changes come from the database %q, and the URL's is %q", origin.Database, c.Database)
		if v.Among != nil {
			return cannot("%s", elsewhere)
		}
		v.unlike = cmp.Or(v.unlike, elsewhere)
	}
	switch {
	case len(c.Columns) > 0:
		return nil
	case c.Gone && (own && origin.Table != "" || v.seen.Gone && v.seen.Columns != nil) && v.SourceTable == "":
		return gone(c.Name, v.Table)
	}
	return fault.SourceMissing.Stop("the source has no table %q that this user may read; "+
		"check the URL's database and the user's grants, or pass --source-table", c.Name)
}

const keylessSampleRows = 256

// sample returns the rows with some keys. A keyless table gives its first rows, which a snapshot took from its source's first.
func (v opener) sample(ctx context.Context, keys [][]value.Value) (stored [][]value.Field, err error) {
	keep := func(s scan.Row) error {
		stored = append(stored, s.Fields)
		if v.keyless && len(stored) == keylessSampleRows {
			return errEnough
		}
		return nil
	}
	if !v.keyless {
		err = scan.Keyed(ctx, v.Warehouse, v.table, keys, func() { stored = nil }, keep)
	} else if err = scan.Pages(ctx, v.Warehouse, v.Table, checksum.Filter{}, keep); errors.Is(err, errEnough) {
		err = nil
	}
	return stored, err
}
