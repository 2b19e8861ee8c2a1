//! argon2, in memory that goes back to the system after each hash.

use argon2::{
    Algorithm, Argon2, Block, CustomizedPasswordHasher, Params, PasswordHash, Version,
    password_hash::{
        Error, Result,
        phc::{Output, Salt},
    },
};

/// glibc unmaps a freed allocation only if it is over 32 MiB. Smaller ones fragment its heap, which
/// then grows by a hash's memory with each sign-in. Pages that are never touched cost nothing.
const FEWEST_RESERVED_BLOCKS: usize = (33 << 20) / Block::SIZE;

/// Gives the same hashes as [`Argon2`], and through a blanket implementation, verifies them.
pub struct Argon;

impl CustomizedPasswordHasher<PasswordHash> for Argon {
    type Params = Params;

    fn hash_password_customized(
        &self,
        password: &[u8],
        salt: &[u8],
        algorithm: Option<&str>,
        version: Option<u32>,
        params: Params,
    ) -> Result<PasswordHash> {
        let algorithm = algorithm.map_or(Ok(Algorithm::default()), Algorithm::try_from)?;
        let version = version.map_or(Ok(Version::default()), Version::try_from)?;
        let mut memory = Vec::new();
        memory
            .try_reserve_exact(params.block_count().max(FEWEST_RESERVED_BLOCKS))
            .map_err(|_| Error::OutOfMemory)?;
        memory.resize(params.block_count(), Block::new());
        let mut output = vec![0; params.output_len().unwrap_or(Params::DEFAULT_OUTPUT_LEN)];
        let argon2 = Argon2::new(algorithm, version, params);
        argon2.hash_password_into_with_memory(password, salt, &mut output, memory)?;
        Ok(PasswordHash {
            algorithm: algorithm.ident(),
            version: Some(version.into()),
            params: argon2.params().try_into()?,
            salt: Some(Salt::new(salt)?),
            hash: Some(Output::new(&output)?),
        })
    }
}

#[cfg(test)]
mod tests {
    use argon2::{PasswordHasher, PasswordVerifier};

    use super::*;

    const SALT: &[u8] = b"sixteen of salt!";

    #[test]
    fn it_makes_the_librarys_own_hash() {
        let params = Params::new(64, 2, 1, None).unwrap();
        let own = Argon2::from(params.clone()).hash_password_with_salt(b"sesame", SALT);
        let ours = Argon.hash_password_with_params(b"sesame", SALT, params);
        assert_eq!(ours.unwrap().to_string(), own.unwrap().to_string());
    }

    #[test]
    fn it_verifies_by_the_settings_in_the_stored_hash() {
        let params = Params::new(40, 3, 2, Some(20)).unwrap();
        let other = Argon2::new(Algorithm::Argon2i, Version::V0x10, params);
        let stored = other.hash_password_with_salt(b"sesame", SALT).unwrap();
        assert!(Argon.verify_password(b"sesame", &stored).is_ok());
        assert!(Argon.verify_password(b"sesamo", &stored).is_err());
    }
}
