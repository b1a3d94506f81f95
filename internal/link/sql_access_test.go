package link

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGetTableAccess(t *testing.T) {
	for name, expected := range map[string]TableAccess{
		`select "p".id from public."Payments" as p left join refunds r on ? order by id`: {Tables: []string{"payments", "refunds"}},
		"SELECT id FROM payments WHERE id = ? FOR NO KEY UPDATE":                         {Tables: []string{"payments"}, TakesLock: true},
		"SELECT pg_advisory_xact_lock(?)":                                                {TakesLock: true},
		"INSERT INTO keys VALUES (?) ON CONFLICT (key) DO UPDATE SET used = ?":           {Tables: []string{"keys"}},
		"GET payment:*": {},
	} {
		assert.Equal(t, expected, GetTableAccess(name), name)
	}
}
