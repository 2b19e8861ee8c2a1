#nullable enable

using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using System.Threading;
using System.Threading.Tasks;
using Evershard.Authority;
using Evershard.Protobuf;

namespace Evershard
{
    // Being the primary of an entity, in a game that runs the `authority` plugin.
    public sealed partial class Client
    {
        private readonly DelegatedWrites _writes = new();
        private readonly (Position Position, Facing Facing, Orientation Orientation) _written = (new(), new(), new());
        private ulong _writtenTick;

        /// <summary>What this client is the primary of, of the entities in view. It allocates, and <see cref="GrantOf"/> does not.</summary>
        public IReadOnlyList<Grant> Grants => Listed(offered: false);

        /// <summary>What this client is offered, of the entities in view. It allocates.</summary>
        public IReadOnlyList<Grant> Offers => Listed(offered: true);

        private List<Grant>? AllGrants => _isInWorld ? Me?.Get<Authorities>()?.Grants : null;

        /// <summary>This client's grant for an entity, if it is the primary. When its <c>Term</c> changes, go on from the entity's values.</summary>
        public Grant? GrantOf(Entity? entity)
        {
            var all = AllGrants;
            for (var index = 0; index < all?.Count; index++)
            {
                if (entity is { IsInView: true } && all[index].Entity == entity.Id && !all[index].Offered)
                {
                    return all[index];
                }
            }
            return null;
        }

        /// <summary>Takes an offer. A second time is refused, and does no harm.</summary>
        public Task AcceptAsync(Grant offer, CancellationToken cancellation = default) =>
            CallAsync(new AcceptAuthority { Entity = offer.Entity, Term = offer.Term }, cancellation);

        /// <summary>Asks to be an entity's primary.</summary>
        public Task RequestAuthorityAsync(Entity entity, CancellationToken cancellation = default) =>
            CallAsync(new RequestAuthority { Entity = entity.Id }, cancellation);

        /// <summary>Declines an offer, or gives a grant up with its last values.</summary>
        public Task ReleaseAsync(Grant grant, params IMessage[] values)
        {
            var last = new Update { Entity = grant.Entity, Term = grant.Term };
            last.Values.AddRange(values.Select(value => new Value { Component = value.Type.ShortName, Data = value.ToByteArray() }));
            return CallAsync(new ReleaseAuthority { Last = last });
        }

        /// <summary>
        /// Writes an entity's delegated components. Call it every frame, also at rest: writes can be lost, and they keep the grant.
        /// A poll sends each entity's last write, once a tick. Keep the array to make no garbage.
        /// </summary>
        public void Write(Grant grant, params IMessage[] values)
        {
            _writes.Begin(grant);
            EndWrite(grant, values);
        }

        /// <summary>The same, with as much of a pose as is delegated. It is in the server's axes: see <see cref="Axes"/>.</summary>
        public void Write(Grant grant, Vector3 position, Quaternion rotation, params IMessage[] values)
        {
            var (place, facing, orientation) = _written;
            var forward = Vector3.Transform(Vector3.UnitX, rotation);
            (place.X, place.Y, place.Z, facing.Yaw) = (position.X, position.Y, position.Z, MathF.Atan2(forward.Z, forward.X));
            (orientation.X, orientation.Y, orientation.Z, orientation.W) = (rotation.X, rotation.Y, rotation.Z, rotation.W);
            _writes.Begin(grant);
            AddIfDelegated(grant, place);
            AddIfDelegated(grant, facing);
            if (Find(grant.Entity)?.Pose?.HasOrientation == true)
            {
                AddIfDelegated(grant, orientation);
            }
            EndWrite(grant, values);
        }

        private void AddIfDelegated(Grant grant, IMessage value)
        {
            if (grant.Components.Contains(value.Type.ShortName))
            {
                _writes.Add(value);
            }
        }

        private void EndWrite(Grant grant, IMessage[] values)
        {
            foreach (var value in values)
            {
                _writes.Add(value);
            }
            _writes.End(grant);
        }

        private List<Grant> Listed(bool offered) => AllGrants?.FindAll(grant => grant.Offered == offered && Find(grant.Entity) != null) ?? new();

        private void SendWrites()
        {
            // Their terms will be over by the next view.
            if (!_isInWorld)
            {
                _writes.Clear();
            }
            if (_writes.IsEmpty || _writtenTick == (ulong)ServerTick)
            {
                return;
            }
            _writtenTick = (ulong)ServerTick;
            while (!_writes.IsEmpty)
            {
                // It is refused while the client logs out, and is then lost as any write may be.
                _ = Call(Handle, _writes, false, out _);
            }
        }
    }
}
