#nullable enable

using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Evershard
{
    // Accounts and characters. A task that fails throws an EvershardException.
    public sealed partial class Client
    {
        private delegate Status AccountRequest(ulong client, in Native.Account account, out ulong request);

        /// <summary>The secret with which the guest that is signed in returns, or null. Keep it as a password.</summary>
        public string? GuestKey { get; private set; }

        /// <summary>Signs in and enters the world.</summary>
        /// <param name="account">Whom to sign in as.</param>
        /// <param name="character">It is created if missing. Null is the one named as the account, or else the first.</param>
        /// <param name="creation">The game's own choices, such as a class, for a character that is created.</param>
        /// <param name="cancellation">Gives up.</param>
        public unsafe Task PlayAsync(Account account, string? character = null, byte[]? creation = null, CancellationToken cancellation = default)
        {
            Status Play(ulong client, in Native.Account native, out ulong request)
            {
                fixed (byte* bytes = creation)
                {
                    return Native.evershard_play(client, native, Native.Utf8(character), new(bytes, creation?.Length ?? 0), out request);
                }
            }
            return Start(With(account, Play), KeepGuestKey, cancellation);
        }

        /// <summary>Plays as the guest of a saved key, or as a new one if there is none or the server no longer knows it.</summary>
        /// <param name="savedKey">What <paramref name="save"/> was given last time.</param>
        /// <param name="save">Stores a key.</param>
        /// <param name="cancellation">Gives up.</param>
        public async Task PlayAsGuestAsync(string? savedKey, Action<string> save, CancellationToken cancellation = default)
        {
            try
            {
                await PlayAsync(Account.Guest(savedKey), cancellation: cancellation);
            }
            catch (EvershardException error) when (error.Refusal == Refusal.WrongCredentials)
            {
                await PlayAsync(Account.Guest(), cancellation: cancellation);
            }
            save(GuestKey ?? "");
        }

        /// <summary>Signs in without entering a world, for a game with its own character screen. Gives the account's id.</summary>
        public Task<ulong> SignInAsync(Account account, CancellationToken cancellation = default) =>
            Start(With(account, Native.evershard_sign_in), KeepGuestKey, cancellation);

        /// <summary>The account's characters.</summary>
        public Task<IReadOnlyList<CharacterEntry>> ListCharactersAsync(CancellationToken cancellation = default) =>
            Start<IReadOnlyList<CharacterEntry>>(Native.evershard_list_characters, answer => answer.Characters, cancellation);

        /// <summary>Creates a character. <paramref name="creation"/> holds the game's own choices, such as a class.</summary>
        public unsafe Task<CharacterEntry> CreateCharacterAsync(string name, byte[]? creation = null, CancellationToken cancellation = default)
        {
            Status Create(ulong client, out ulong request)
            {
                fixed (byte* bytes = creation)
                {
                    return Native.evershard_create_character(client, Native.Utf8(name), new(bytes, creation?.Length ?? 0), out request);
                }
            }
            return Start(Create, answer => answer.Characters[0], cancellation);
        }

        /// <summary>Deletes a character that is not in a world.</summary>
        public Task DeleteCharacterAsync(ulong character, CancellationToken cancellation = default) =>
            Start((ulong client, out ulong request) => Native.evershard_delete_character(client, character, out request), cancellation);

        /// <summary>Enters the world as one of the account's characters.</summary>
        public Task SelectCharacterAsync(ulong character, CancellationToken cancellation = default) =>
            Start((ulong client, out ulong request) => Native.evershard_select_character(client, character, out request), cancellation);

        /// <summary>Changes the account's password and ends its other logins. This client plays on.</summary>
        public Task ChangePasswordAsync(string current, string password, CancellationToken cancellation = default) =>
            Start(
                (ulong client, out ulong request) => Native.evershard_change_password(client, Native.Utf8(current), Native.Utf8(password), out request),
                cancellation);

        /// <summary>Gives the guest that is signed in a name and a password, or a token, in place of its key.</summary>
        public Task UpgradeGuestAsync(Account account, CancellationToken cancellation = default) =>
            Start(With(account, Native.evershard_upgrade_guest), KeepGuestKey, cancellation);

        /// <summary>All that the server stores of the account, as JSON.</summary>
        public Task<string> ExportAccountAsync(CancellationToken cancellation = default) =>
            Start(Native.evershard_export_account, answer => answer.Text, cancellation);

        /// <summary>Deletes the account and all that is its own, for good. A guest needs no password.</summary>
        public Task EraseAccountAsync(string? password, CancellationToken cancellation = default) =>
            Start((ulong client, out ulong request) => Native.evershard_erase_account(client, Native.Utf8(password), out request), KeepGuestKey, cancellation);

        /// <summary>Logs out once every call has its outcome, and ends when the character is saved. The client may play again.</summary>
        public Task LogOutAsync(CancellationToken cancellation = default) => Start(Native.evershard_log_out, cancellation);

        private static unsafe Request With(Account account, AccountRequest start) => (ulong client, out ulong request) =>
        {
            fixed (byte* name = Native.Utf8(account.Name), secret = Native.Utf8(account.Secret))
            {
                return start(client, new Native.Account { Kind = account.Kind, Name = name, Secret = secret }, out request);
            }
        };

        private ulong KeepGuestKey(Answer answer)
        {
            GuestKey = answer.Text.Length > 0 ? answer.Text : null;
            return answer.Id;
        }
    }
}
