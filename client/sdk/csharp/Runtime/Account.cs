#nullable enable

namespace Evershard
{
    /// <summary>Whom to sign in as.</summary>
    public sealed class Account
    {
        private Account(uint kind, string? name, string? secret) => (Kind, Name, Secret) = (kind, name, secret);

        /// <summary>An <c>EvershardAccountKind</c>.</summary>
        internal uint Kind { get; }

        internal string? Name { get; }

        internal string? Secret { get; }

        /// <summary>An account with a name and a password.</summary>
        public static Account Named(string name, string password) => new(0, name, password);

        /// <summary>The same, which is created if it is missing.</summary>
        public static Account Register(string name, string password) => new(1, name, password);

        /// <summary>The guest that had this <see cref="Client.GuestKey"/>, or without a key, a new one.</summary>
        public static Account Guest(string? key = null) => new(2, null, key);

        /// <summary>The account that a JWT from the studio's identity provider stands for.</summary>
        public static Account Token(string jwt) => new(3, null, jwt);

        /// <summary>The account of a reset code, which gets this password. For <see cref="Client.SignInAsync"/>.</summary>
        public static Account Reset(string code, string password) => new(4, code, password);
    }

    /// <summary>One of an account's characters.</summary>
    public sealed class CharacterEntry
    {
        internal CharacterEntry(ulong id, string name, byte[] summary) => (Id, Name, Summary) = (id, name, summary);

        /// <summary>Also the id of its entity.</summary>
        public ulong Id { get; }

        /// <summary>Unique on the server.</summary>
        public string Name { get; }

        /// <summary>What the game saved for this list, such as a level.</summary>
        public byte[] Summary { get; }
    }
}
