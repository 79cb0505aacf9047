//! Format 1 to 2: records in three parts, one set of pending steps, and more tables.
//!
//! Format 1 had an earlier form under the same number, whose differences end here too. A row that
//! is not JSON stays as it is, for `doctor` to report.

use std::path::PathBuf;

use rusqlite::{Connection, params};
use serde_json::{Map, Value, json};

use super::stored_listings;
use crate::store::Homes;
use crate::store::ledger::SqlResult;
use crate::tree::{Digest, Listing, is_junk};

const TABLES: &str = "
    ALTER TABLE agents ADD COLUMN lock_tie TEXT NOT NULL DEFAULT 'null';
    CREATE TABLE activations (slug TEXT PRIMARY KEY, modules TEXT NOT NULL) STRICT;
    CREATE TABLE first_offers (location TEXT PRIMARY KEY, slugs TEXT NOT NULL) STRICT;
    CREATE TABLE secrets (slug TEXT, kind TEXT, note TEXT, PRIMARY KEY (slug, kind, note)) STRICT, WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS overrides (
        slug TEXT, path TEXT, states TEXT NOT NULL, dismissed INTEGER NOT NULL, base BLOB, edited BLOB,
        PRIMARY KEY (slug, path)
    ) STRICT;
    CREATE TABLE override_notes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, slug TEXT, path TEXT, states TEXT NOT NULL, details TEXT NOT NULL,
        base BLOB, edited BLOB, UNIQUE (slug, path, states)
    ) STRICT;
    INSERT INTO override_notes
        SELECT NULL, slug, path, states, json_object('state', iif(dismissed, 'dismissed', 'current')), base, edited
        FROM overrides;
    DROP TABLE overrides;
";

pub(super) fn migrate(db: &Connection, homes: &Homes) -> SqlResult<()> {
    db.execute_batch(TABLES)?;
    for (id, old) in rows(db, "SELECT rowid, record FROM agents")? {
        let values = params![record(db, &old)?.to_string(), tie(&old).to_string(), id];
        db.execute(
            "UPDATE agents SET record = ?, lock_tie = ? WHERE rowid = ?",
            values,
        )?;
    }
    for (id, old) in rows(db, "SELECT id, entry FROM history")? {
        let values = params![history_entry(db, old)?.to_string(), id];
        db.execute("UPDATE history SET entry = ? WHERE id = ?", values)?;
    }
    for (id, old) in rows(db, "SELECT rowid, journal FROM journal")? {
        let values = params![journal(db, old)?.to_string(), id];
        db.execute("UPDATE journal SET journal = ? WHERE rowid = ?", values)?;
    }
    let files = std::fs::read_dir(activations_folder(homes));
    for file in files.into_iter().flatten().flatten() {
        if let Some(slug) = file.file_name().to_string_lossy().strip_suffix(".json")
            && let Ok(modules) = std::fs::read_to_string(file.path())
        {
            let sql = "INSERT INTO activations SELECT ?1, ?2 WHERE json_valid(?2)";
            db.execute(sql, [slug, &modules])?;
        }
    }
    Ok(())
}

/// Format 1 kept each agent's active modules in a file here.
pub(super) fn activations_folder(homes: &Homes) -> PathBuf {
    homes.state().join("activations")
}

/// The rows that hold a JSON object, with their ids.
fn rows(db: &Connection, sql: &str) -> SqlResult<Vec<(i64, Value)>> {
    let mut objects = Vec::new();
    for row in db.prepare(sql)?.query_map([], |row| row.try_into())? {
        let (id, text): (i64, String) = row?;
        let object = serde_json::from_str(&text).ok().filter(Value::is_object);
        objects.extend(object.map(|object| (id, object)));
    }
    Ok(objects)
}

fn journal(db: &Connection, mut journal: Value) -> SqlResult<Value> {
    journal["after"] = record(db, &journal["after"])?;
    journal["entry"] = history_entry(db, journal["entry"].take())?;
    if let Some(draft) = journal.get_mut("draft") {
        let tie = json!({"block": draft["agent"], "root": draft["root"]});
        *draft = json!({"tie": tie, "earlier": draft["earlier"]});
    }
    Ok(journal)
}

fn history_entry(db: &Connection, mut entry: Value) -> SqlResult<Value> {
    if !entry.is_object() {
        return Ok(entry);
    }
    entry["tie_before"] = tie(&entry["before"]);
    entry["before"] = record(db, &entry["before"])?;
    entry["release_after"] = without_junk(db, &entry["release_after"])?;
    if entry["operation"] == "pull" {
        entry["operation"] = json!("refresh");
    }
    Ok(entry)
}

fn tie(old: &Value) -> Value {
    let Some(locked) = old.get("locked") else {
        return Value::Null;
    };
    json!({"block": locked["agent"], "root": locked["fetched_in"].as_str().unwrap_or("")})
}

fn record(db: &Connection, old: &Value) -> SqlResult<Value> {
    if !old.is_object() {
        return Ok(old.clone());
    }
    let field = |key, default| old.get(key).cloned().unwrap_or(default);
    let gates = &old["gates"];
    let due = [
        ("reload", &old["reload_due"]),
        ("health", &gates["health_due"]),
    ];
    let due = due.into_iter().filter(|(_, is_due)| **is_due == true);
    let mut activated = Map::new();
    for module in old["modules"].as_array().into_iter().flatten() {
        if let (Some(id), Some(key)) = (module["id"].as_str(), module["activated"].as_str()) {
            activated.insert(id.to_owned(), key.into());
        }
    }
    let mut reconciled = json!({
        "identity": old["identity"],
        "origin": origin(&old["origin"]),
        "installed": without_junk(db, &old["installed"])?,
        "release": without_junk(db, &old["release"])?,
        "adopted_from": old["adopted_from"],
        "conflicts": old["conflicts"],
        "deletions": field("deletions", json!({})),
        "modules": old["modules"],
        "includes": old["includes"],
    });
    if let Some(base) = reconciled.pointer_mut("/adopted_from/origin") {
        *base = origin(base);
    }
    if old["origin"]["revision"].is_string() {
        reconciled["origin"]["may_have_gaps"] = json!(true);
    }
    if old.get("locked").is_none() {
        repair_early_form(db, &mut reconciled);
    }
    Ok(json!({
        "slug": old["slug"],
        "reconciled": reconciled,
        "placement": {
            "directory": old["into"],
            "runtimes": field("runtimes", json!([])),
            "links": field("runtime_links", json!([])),
            "pinned": old["pinned"],
            "rejected": Vec::from_iter(gates.get("rejected")),
        },
        "local": {
            "pending": Vec::from_iter(due.map(|(step, _)| step)),
            "rollback_conflicts": field("rollback_conflicts", json!([])),
            "sync": old["sync"],
            "held": gates["held"],
            "activated": activated,
            "is_unfetched": old.pointer("/locked/fetched_in") == Some(&Value::Null),
        },
    }))
}

fn origin(old: &Value) -> Value {
    let entry = old["entry"].get(0).map(|key| {
        json!({
            "key": key,
            "version": old["entry"][1],
            "location": old["location"],
            "publisher": old["publisher"],
            "pins": old["pins"],
            "as_shipped": old["as_shipped"] == true,
        })
    });
    json!({"address": old["address"], "entry": entry, "revision": old["revision"], "branch": old["branch"]})
}

fn repair_early_form(db: &Connection, reconciled: &mut Value) {
    // It recorded no branch, and followed `main` where an address named no ref. Elsewhere a branch is not heeded.
    let origin = &mut reconciled["origin"];
    let is_commit = origin["revision"].as_str().is_some_and(|id| id.len() == 40);
    if is_commit && origin["branch"].is_null() {
        origin["branch"] = json!("main");
    }
    // It gave an adopted agent the identity of its base. With no revision, the next run reads the release's own.
    let manifest = &reconciled["identity"]["manifest"];
    let release = listing(db, &reconciled["release"]);
    let shipped = manifest[0]
        .as_str()
        .zip(release)
        .and_then(|(path, files)| files.get(path));
    if reconciled["adopted_from"].is_null()
        && shipped.is_some_and(|file| !file.is_link() && manifest[1] != file.digest.to_string())
    {
        let revision = reconciled["origin"]["revision"].take();
        reconciled["adopted_from"] =
            json!({"version": reconciled["identity"]["version"], "revision": revision});
    }
}

/// The early form listed files such as `.DS_Store`, which an upgrade would now remove from live.
fn without_junk(db: &Connection, id: &Value) -> SqlResult<Value> {
    let Some(listing) = listing(db, id).filter(|listing| listing.paths().any(is_junk)) else {
        return Ok(id.clone());
    };
    let kept = listing.filtered(|path, _| !is_junk(path));
    Ok(json!(stored_listings::write(db, &kept)?))
}

fn listing(db: &Connection, id: &Value) -> Option<Listing> {
    stored_listings::read(db, serde_json::from_value::<Digest>(id.clone()).ok()?)
}
