//! Evershard's coordinator roles: appmgr and dbmgr.
