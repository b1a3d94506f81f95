package template

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRenderSQLKeepsEachValueOutOfTheQuery(t *testing.T) {
	const value = "o'); DROP TABLE t; --"
	for source, expected := range map[string]string{
		"WHERE a = ${ref}":                  "WHERE a = $1",
		"WHERE b = 'it''s' OR a = '${ref}'": "WHERE b = 'it''s' OR a = $1",
		"WHERE a = 'order-${ref}'":          "WHERE a = 'order-' || $1::text || ''",
	} {
		text, err := ParseText(source)
		require.NoError(t, err)
		sql, arguments, err := text.RenderSQL(PostgresDialect, Values{"ref": NewString(value)})
		require.NoError(t, err)
		assert.Equal(t, expected, sql)
		assert.Equal(t, []string{value}, arguments)
	}
}

func TestRenderSQLUsesMySQLParameters(t *testing.T) {
	for source, expected := range map[string]string{
		"WHERE a = ${ref} OR b = ${id}":                   "WHERE a = ? OR b = ?",
		`WHERE b = 'it\'s' OR a IN (${ref}, "${id}")`:     `WHERE b = 'it\'s' OR a IN (?,  CONCAT("", ?, ""))`,
		"WHERE a = 'it''s ${ref}-${id}'":                  "WHERE a =  CONCAT('it''s ', ?, '-', ?, '')",
		"# it's\nWHERE `'` = ${ref} /* ' */ OR b = ${id}": "# it's\nWHERE `'` = ? /* ' */ OR b = ?",
	} {
		text, err := ParseText(source)
		require.NoError(t, err)
		sql, arguments, err := text.RenderSQL(MySQLDialect, Values{"ref": NewString("o'1"), "id": NewString("7")})
		require.NoError(t, err)
		assert.Equal(t, expected, sql)
		assert.Equal(t, []string{"o'1", "7"}, arguments)
	}
}
