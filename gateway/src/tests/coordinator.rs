//! A dbmgr and an appmgr that answer from what a test has put in their books.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use evershard_cluster::{
    calls::{Failure, Router},
    node::{Environment, Node},
};
use evershard_protocol::{
    calls::Call,
    proto::{
        node::{Lease, Role, Route},
        placement::{FindWorld, LocateWorld, Placed, placed},
        store::{character_changed::Result as Change, *},
    },
};
use parking_lot::Mutex;

#[derive(Default)]
pub struct Books {
    pub accounts: BTreeMap<String, Account>,
    pub characters: BTreeMap<u64, CreateCharacter>,
    pub held: bool,
    pub logins: u64,
    pub whereabouts: Whereabouts,
    pub store_down: bool,
    /// Running worlds, with their maps. That of the start map is empty.
    pub worlds: BTreeMap<u64, (String, Route)>,
    pub unavailable: Option<String>,
    /// How long every answer takes.
    pub delay: Duration,
    pub map_lookups: Vec<FindWorld>,
    pub world_lookups: Vec<u64>,
}

pub type Coordinator = Arc<Mutex<Books>>;

pub async fn start(environment: &Environment) -> Coordinator {
    let books = Coordinator::default();
    books.lock().whereabouts.exists = true;
    let mut router = Router::default();
    router = answer(router, &books, Books::create_account);
    router = answer(router, &books, Books::find_account);
    router = answer(router, &books, Books::list);
    router = answer(router, &books, Books::create);
    router = answer(router, &books, Books::delete);
    router = answer(router, &books, Books::issue_login);
    router = answer(router, &books, |books, _: FindCharacter| {
        books.whereabouts.clone()
    });
    router = answer(router, &books, Books::find_world);
    router = answer(router, &books, Books::locate_world);
    for role in [Role::Dbmgr, Role::Appmgr] {
        let node = Node::new(role, environment);
        let lease = Lease {
            address: router.clone().listen(&node).await.unwrap(),
            ..Lease::default()
        };
        node.keep_lease(move || lease.clone()).await;
    }
    books
}

fn answer<C: Call>(
    router: Router,
    books: &Coordinator,
    answer: fn(&mut Books, C) -> C::Reply,
) -> Router {
    let books = books.clone();
    router.on(move |request: C| {
        let mut books = books.lock();
        let down = books.store_down && C::METHOD.role == Role::Dbmgr;
        let reply = (!down).then(|| answer(&mut books, request));
        let delay = books.delay;
        async move {
            tokio::time::sleep(delay).await;
            reply.ok_or(Failure("the disk at /secret is on fire".into()))
        }
    })
}

impl Books {
    fn create_account(&mut self, request: CreateAccount) -> AccountFound {
        let account = (!self.accounts.contains_key(&request.key)).then(|| Account {
            id: self.accounts.len() as u64 + 1,
            password_hash: request.password_hash,
            ban: None,
        });
        self.accounts
            .extend(account.clone().map(|new| (request.key, new)));
        AccountFound { account }
    }

    fn find_account(&mut self, request: FindAccount) -> AccountFound {
        let account = self.accounts.get(&request.key).cloned();
        AccountFound { account }
    }

    fn list(&mut self, request: ListCharacters) -> CharacterList {
        let characters = self
            .owned(request.account)
            .map(|(&id, row)| ListedCharacter {
                id,
                name: row.name.clone(),
                summary: row.creation.clone(),
            });
        let characters = characters.collect();
        CharacterList { characters }
    }

    fn create(&mut self, request: CreateCharacter) -> CharacterChanged {
        let character = self.characters.keys().last().map_or(1, |last| last + 1);
        let result = if self.characters.values().any(|row| row.key == request.key) {
            Change::NameTaken
        } else if self.owned(request.account).count() >= request.limit as usize {
            Change::TooMany
        } else {
            self.characters.insert(character, request);
            Change::Done
        } as i32;
        CharacterChanged { result, character }
    }

    fn delete(
        &mut self,
        DeleteCharacter { account, character }: DeleteCharacter,
    ) -> CharacterChanged {
        let result = if !self.owns(account, character) {
            Change::NotFound
        } else if self.held {
            Change::Held
        } else {
            self.characters.remove(&character);
            Change::Done
        } as i32;
        CharacterChanged { result, character }
    }

    fn issue_login(&mut self, request: IssueLogin) -> LoginIssued {
        if !self.owns(request.account, request.character) {
            return LoginIssued::default();
        }
        self.logins += 1;
        LoginIssued {
            login: self.logins,
            ban: None,
        }
    }

    fn owned(&self, account: u64) -> impl Iterator<Item = (&u64, &CreateCharacter)> {
        self.characters
            .iter()
            .filter(move |(_, row)| row.account == account)
    }

    fn owns(&self, account: u64, character: u64) -> bool {
        self.owned(account).any(|(&id, _)| id == character)
    }

    fn find_world(&mut self, request: FindWorld) -> Placed {
        self.map_lookups.push(request.clone());
        let fits =
            |map: &str, route: &Route| map == request.map && !request.full.contains(&route.world);
        self.place(fits, placed::Result::NoSuchMap)
    }

    fn locate_world(&mut self, request: LocateWorld) -> Placed {
        self.world_lookups.push(request.world);
        self.place(
            |_, route| route.world == request.world,
            placed::Result::Closed,
        )
    }

    fn place(&self, fits: impl Fn(&str, &Route) -> bool, otherwise: placed::Result) -> Placed {
        let found = self.worlds.values().find(|(map, route)| fits(map, route));
        let (result, route) = match found {
            _ if self.unavailable.is_some() => (placed::Result::Unavailable, None),
            Some((_, route)) => (placed::Result::Running, Some(route.clone())),
            None => (otherwise, None),
        };
        Placed {
            result: result.into(),
            route,
            message: self.unavailable.clone().unwrap_or_default(),
        }
    }
}
