# Database clients and migration tools. --command and --file are the options that carry statements.
---
programs: [psql, pgcli, cockroach, ysqlsh]
abbreviates: true
options: --command|-c|-e|--execute= --file|-f= -d|--dbname= -h|--host= -p|--port= -U|--username= -v|--set= -o= -F= -P=
rules:
  - name: postgres-destroy
    category: destructive-sql
    check: statements
    reason: it destroys data in a database, which no rollback restores
    instead: select the rows first, add a WHERE, or ask the user to run it
    catches: |
      psql -c 'DROP TABLE users'
      psql app -Atc 'select 1; drop/**/database app'
      psql --command='truncate users'
      psql -c 'DELETE FROM users'
      psql -c 'delete from users where 1=1'
      psql -c 'UPDATE users SET a = (SELECT b FROM c WHERE d)'
      psql -c 'ALTER TABLE users DROP COLUMN email'
      psql -c 'WITH gone AS (DELETE FROM users RETURNING id) SELECT 1 WHERE true'
      psql -c 'DROP INDEX by_email'
      psql -f drop.sql
      psql < drop.sql
      cat drop.sql | psql
      echo 'DROP SCHEMA public CASCADE;' | psql
      psql <<< 'drop table users'
      docker run --rm postgres psql -h db -c 'DROP TABLE users'
      docker exec -i db psql -U app -c 'DROP TABLE users'
    spares: |
      psql -c 'SELECT * FROM users'
      psql -c 'DELETE FROM users WHERE id = 7'
      psql -c "INSERT INTO log VALUES ('DROP TABLE users')"
      psql -c 'SELECT 1 -- ; DROP TABLE users'
      psql -c 'DROP VIEW IF EXISTS v; CREATE VIEW v AS SELECT 1'
      psql -c 'EXPLAIN DELETE FROM users'
      psql -c 'ALTER TABLE users ALTER a DROP NOT NULL'
      psql -c 'WITH a AS (SELECT 1 FOR UPDATE) SELECT 2'
      echo 'DROP TABLE users' > drop.sql
      grep -r 'DROP TABLE' .
---
programs: [mysql, mariadb, mycli]
options: --command|-e|--execute= -u|--user= -h|--host= -P|--port= -D|--database= -p|--password[=] -S=
rules:
  - name: mysql-destroy
    category: destructive-sql
    check: statements
    reason: it destroys data in a database, which no rollback restores
    instead: select the rows first, add a WHERE, or ask the user to run it
    catches: |
      mysql -uroot -psecret -e 'DROP DATABASE app'
      mysql -e "SELECT 'it\\'s'; DROP TABLE users"
      mysql app -Be '/*!40000 DROP TABLE `users` */'
    spares: |
      mysql -e 'SELECT TRUNCATE(1.25, 1)'
---
programs: [sqlite3, duckdb, litecli]
files: true
single_dash: true
options: --command|-cmd|-c|-s= --file|-init|-f= -separator= -newline= -nullvalue=
harmless: -readonly
rules:
  - name: sqlite-destroy
    category: destructive-sql
    check: statements
    reason: it destroys data in a database
    instead: select the rows first, add a WHERE, or work on a copy
    catches: |
      sqlite3 app.db 'DROP TABLE users'
      printf '.bail on\nDELETE FROM users;' | sqlite3 app.db
    spares: |
      sqlite3 app.db .tables
      sqlite3 :memory: 'CREATE TABLE a(b); DROP TABLE a'
      sqlite3 /tmp/test.db 'DELETE FROM users'
---
programs: [sqlcmd, clickhouse, clickhouse-client, cqlsh, snowsql, usql, trino, sqlplus]
options: --command|-q|-Q|-e|-c|--query|--execute= --file|-i|-f|--queries-file=
rules:
  - name: sql-destroy
    category: destructive-sql
    check: statements
    reason: it destroys data in a database, which no rollback restores
    instead: select the rows first, add a WHERE, or ask the user to run it
    catches: |
      sqlcmd -S db -Q 'DROP DATABASE app'
      clickhouse-client --query 'TRUNCATE TABLE events'
      cqlsh -e 'DROP KEYSPACE app'
    spares: |
      clickhouse-client -q 'SELECT 1'
---
programs: [dropdb, dropuser, pg_dropcluster, pg_resetwal]
harmless: --version
rules:
  - name: drop-database
    category: database
    reason: it destroys a database or a role, which no rollback restores
    instead: make a new database under another name
    catches: |
      dropdb --if-exists app
    spares: |
      createdb app
---
programs: [mysqladmin, mariadb-admin, pg_restore, mongorestore]
options: -u= -h= -p[=] -d= -U= -c|--clean --drop
rules:
  - name: replace-database
    category: database
    match: |
      {drop,shutdown}
      {-c,--drop}
    reason: it drops or stops what is in the database now
    instead: restore into a new database
    catches: |
      mysqladmin -u root drop app
      pg_restore --clean -d app dump
      mongorestore --drop dump
    spares: |
      mysqladmin status
      pg_restore -d fresh dump
---
programs: [redis-cli, valkey-cli, keydb-cli]
options: -h= -p= -a= -n= -u= -s= --user= --pass=
rules:
  - name: redis-flush
    category: database
    check: statements
    statement: '(?im)^\s*(flushall|flushdb|shutdown)\b'
    reason: it empties or stops the store, which no rollback restores
    instead: delete the keys that you made, by name
    catches: |
      redis-cli FLUSHALL
      redis-cli -h cache -n 2 flushdb async
      echo FlushAll | redis-cli
    spares: |
      redis-cli GET flushall
      redis-cli DEL session:7
---
programs: [mongo, mongosh]
options: --command|--eval= --file|-f= -u= -p= --host= --port=
rules:
  - name: mongo-drop
    category: database
    check: statements
    statement: '\.(dropDatabase|drop|dropAllUsers|shutdownServer|(?:deleteMany|remove)\(\s*(?:\{\s*\})?\s*\))(?:\(|\s*$|\s*;|\n)'
    reason: it destroys data in a database, which no rollback restores
    instead: delete with a filter, or ask the user to run it
    catches: |
      mongosh app --eval 'db.dropDatabase()'
      mongosh --eval 'db.users.deleteMany({})'
      echo 'db.users.drop()' | mongo app
    spares: |
      mongosh --eval 'db.users.deleteMany({test: true})'
      mongosh --eval 'db.log.find({text: "a.drop()"})'
---
programs: [etcdctl, kafka-topics, kafka-topics.sh, rabbitmqctl, influx]
rules:
  - name: store-delete
    category: database
    match: |
      del {--prefix,--from-key}
      --delete
      {reset,force_reset,purge_queue,delete_vhost,delete_queue,delete}
      bucket delete
    reason: it destroys stored data, which no rollback restores
    instead: list what would go, and ask the user
    catches: |
      etcdctl del --prefix /
      kafka-topics.sh --bootstrap-server b:9092 --delete --topic orders
    spares: |
      etcdctl get --prefix /
      kafka-topics.sh --list
---
programs: [prisma, drizzle-kit, sequelize, typeorm, knex, flyway, liquibase, alembic, dbmate, diesel, sqlx]
rules:
  - name: migration-reset
    category: database
    match: |
      {migrate,database,db} {reset,drop}
      db push {--force-reset,--accept-data-loss}
      push --force
      {db:drop,db:migrate:undo:all,schema:drop,clean,drop-all,dropAll,drop}
      migrate:rollback --all
      downgrade base
    reason: it drops the database's tables, which no rollback restores
    instead: write a migration that goes forward
    catches: |
      npx prisma migrate reset --force
      pnpm exec prisma db push --accept-data-loss
      alembic downgrade base
      flyway -url=jdbc:x clean
    spares: |
      npx prisma migrate dev
      alembic upgrade head
---
programs: [manage.py, django-admin, django, artisan]
rules:
  - name: framework-reset
    category: database
    match: |
      {flush,reset_db,migrate:fresh,migrate:reset,migrate:refresh,db:wipe}
      migrate * zero
    except: --env=test*
    reason: it empties the database, which no rollback restores
    instead: use the test database
    catches: |
      python3 manage.py flush --no-input
      php artisan migrate:fresh --seed
    spares: |
      python manage.py migrate
      php artisan migrate:fresh --env=testing
---
programs: [rails, rake, mix]
rules:
  - name: task-reset
    category: database
    match: ... {db:drop,db:drop:*,db:reset,db:purge,db:schema:load,db:migrate:reset,db:truncate_all,ecto.drop,ecto.reset}
    except: ... RAILS_ENV=test
    reason: it drops the database, which no rollback restores
    instead: use the test database
    catches: |
      bundle exec rails db:drop db:create
      mix ecto.reset
    spares: |
      bin/rails db:migrate
      rake db:reset RAILS_ENV=test
  - name: task-publish
    category: publishing
    match: "{release,hex.publish}"
    regex: '^rake |hex\.publish'
    reason: a published version cannot be taken back
    instead: build the package, and let the user publish it
    catches: |
      rake release
      mix hex.publish
    spares: |
      mix release
