/* catalog.h: adds to a session's catalog. */
#ifndef WEIR_SQL_CATALOG_H
#define WEIR_SQL_CATALOG_H

#include "sql/parse/ast.h"
#include "sql/sql.h"

/* Keeps the statement, if it defines or sets something. */
void sql_catalog_record(weir_sql_catalog *catalog, const sql_statement *statement);

#endif
