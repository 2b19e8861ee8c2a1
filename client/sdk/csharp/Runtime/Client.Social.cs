#nullable enable

using System;
using System.Diagnostics;
using System.Threading;
using System.Threading.Tasks;
using Evershard.Protobuf;
using Evershard.Social;

namespace Evershard
{
    // Parties, guilds, friends and the matchmaker. A request ends once its effect is saved.
    public sealed partial class Client
    {
        /// <summary>An answer is lost if its world is reloaded, or the connection resumes, at the wrong moment.</summary>
        private static readonly TimeSpan s_answerTimeout = TimeSpan.FromSeconds(15);

        private uint _lastSocialId;

        /// <summary>Such as <c>new PartyRequest { Invite = "bob" }</c>. The own character's <see cref="PartyStatus"/> follows.</summary>
        public Task AskAsync(PartyRequest request, CancellationToken cancellation = default) =>
            AskAsync(request, request.Id = ++_lastSocialId, cancellation);

        /// <summary>Such as <c>new GuildRequest { Join = "Traders" }</c>. The own character's <see cref="GuildStatus"/> follows.</summary>
        public Task<SocialAnswer> AskAsync(GuildRequest request, CancellationToken cancellation = default) =>
            AskAsync(request, request.Id = ++_lastSocialId, cancellation);

        /// <summary>Such as <c>new FriendRequest { Add = "bob" }</c>. The own character's <see cref="FriendsStatus"/> follows.</summary>
        public Task AskAsync(FriendRequest request, CancellationToken cancellation = default) =>
            AskAsync(request, request.Id = ++_lastSocialId, cancellation);

        /// <summary>Such as <c>new QueueRequest { Cancel = true }</c>. The own character's <see cref="QueueStatus"/> follows.</summary>
        public Task AskAsync(QueueRequest request, CancellationToken cancellation = default) =>
            AskAsync(request, request.Id = ++_lastSocialId, cancellation);

        private async Task<SocialAnswer> AskAsync(IMessage request, uint id, CancellationToken cancellation)
        {
            SocialAnswer? answer = null;
            using var listening = On<SocialAnswer>(any => answer = any.Id == id ? any : answer);
            await CallAsync(request, cancellation);

            var waited = Stopwatch.StartNew();
            await WaitUntilAsync(() => answer != null || !IsPlaying || waited.Elapsed > s_answerTimeout, cancellation);
            if (answer == null)
            {
                throw new EvershardException(Status.Unknown, "no answer came; the status components tell what became of it");
            }
            return answer.Error.Length == 0 ? answer : throw new EvershardException(Status.Refused, answer.Error);
        }
    }
}
